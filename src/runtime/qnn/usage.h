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

/// Something that only makes a run faster, and that a board is free to refuse.
struct Tuning {
  static constexpr const char* kClocks = "clocks";

  std::string name;
  std::string refusal;  ///< Empty if it took effect.

  void fields(auto&& visit) { visit(name, refusal); }
};

/// How a model's runs have gone.
struct Usage {
  bool shared_buffers = false;    ///< Whether all of its inputs and outputs have them.
  uint32_t recoveries = 0;        ///< From a lost link to its NPU.
  std::vector<LayerCost> layers;  ///< If the settings ask for them.
  std::vector<Tuning> tuning;     ///< What was asked for.

  /// Takes in another graph of the model. What one of them was refused has not taken effect.
  void add(const Usage& graph);

  void fields(auto&& visit) { visit(shared_buffers, recoveries, layers, tuning); }
};

}  // namespace hexport::qnn
