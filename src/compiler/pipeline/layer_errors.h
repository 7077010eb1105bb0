#pragma once

#include "compiler/ir/interpreter.h"
#include "compiler/quant/dataset.h"
#include "compiler/quant/range.h"

namespace hexport {

/// How far one layer of a compiled graph is from the float graph's. An error is the mean, over rows, of the distance
/// over the float row's length.
struct LayerError {
  std::string name;
  double own = 0;          ///< When the layer is given the float model's inputs.
  double accumulated = 0;  ///< With all the errors before it.
  Range values;            ///< In float.
  Encoding encoding;
};

/// In the order in which they run. `compiled` is a quantized graph, which is simulated, or a CPU program; `reference`
/// is the float graph that it was made from. Layers are paired by name.
std::vector<LayerError> compare_layers(const Graph& reference, const Graph& compiled, const Dataset& data,
                                       const Machine& machine);

/// The first layer whose own error is large, both in itself and beside the others'. Null if there is none.
const LayerError* first_departure(const std::vector<LayerError>& layers);

}  // namespace hexport
