#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/qnn/chips.h"

namespace hexport::qnn {

/// What Qualcomm's library says of itself and of this machine.
struct Hardware {
  std::string build_id;
  std::vector<NpuTraits> npus;  ///< At least one. The emulator's is all zeros, since it plays any chip.
  bool emulated = false;

  /// Fails, saying how many there are, if there is no such NPU.
  const NpuTraits& npu(uint32_t index) const;

  void fields(auto&& visit) { visit(build_id, npus, emulated); }
};

// Each of these fails with the remedy, and calls the model `name`. What is not known passes.

/// The Hexagon version must be the same, and the VTCM enough. Chips that agree in those run each other's contexts.
void require_chip(std::string_view name, const NpuTraits& needed, const NpuTraits& board);

/// A library reads the contexts of its own release and of older ones. Both are build ids: "v2.51.0.260929181845".
void require_release(std::string_view name, const std::string& compiler, const std::string& runtime);

}  // namespace hexport::qnn
