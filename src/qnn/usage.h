#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace hexport::qnn {

struct LayerCost {
  std::string name;
  uint64_t cycles = 0;  ///< In the last run. The emulator's are no NPU cost.

  void fields(auto&& visit) { visit(name, cycles); }
};

/// How a model's runs have gone.
struct Usage {
  bool shared_buffers = false;    ///< Whether all of its inputs and outputs have them.
  uint32_t recoveries = 0;        ///< From a lost link to its NPU.
  std::vector<LayerCost> layers;  ///< If the settings ask for them.

  void fields(auto&& visit) { visit(shared_buffers, recoveries, layers); }
};

}  // namespace hexport::qnn
