#pragma once

#include "runtime/qnn/chips.h"
#include "runtime/qnn/settings.h"
#include "support/platform/file.h"

namespace hexport::qnn {

/// One file serves all, as it does with Qualcomm's tools. A dialog runs binaries that the file also describes.
enum class ConfigUse : uint8_t { kCompile, kRun, kDialog };

/// What an HTP backend-extension file asks for.
struct ConfigFile {
  Settings settings;  ///< For a run.

  // For a compile.
  const Chip* chip = nullptr;  ///< Null too if it names one that is not in the table.
  std::optional<uint32_t> arch;
  std::optional<uint32_t> vtcm_megabytes;
  std::optional<uint32_t> optimization_level;

  std::vector<std::string> warnings;  ///< Of keys that do nothing for this use, or not quite what they say.

  /// What to compile for. Null if the file does not say.
  const Chip* target() const { return chip != nullptr ? chip : target_for({0, arch.value_or(0)}); }

  /// Whether it could have been written for this chip, or for one of its version. Null is the CPU.
  bool suits(const Chip* target) const {
    return target != nullptr && (chip == nullptr || chip->arch == target->arch) &&
           arch.value_or(target->arch) == target->arch;
  }
};

/// Reads the file that qnn-net-run takes as --config_file, or the one that its `backend_extensions` points to.
ConfigFile read_config_file(const Path& path, ConfigUse use);

}  // namespace hexport::qnn
