#pragma once

#include <map>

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
  double expected = 0;  ///< An error of its own that is no departure, however small the others are.
};

/// Pairs the layers of two graphs by name, and adds up their errors over samples. Both are borrowed.
class LayerTracer {
 public:
  LayerTracer(const Graph& reference, const Graph& compiled, const Machine& machine);

  /// Each returns the graph's last output. A sample goes through the float graph first. Then the compiled one adds
  /// `weight` times its errors: those that accumulate, or if `alone` those of each layer given the float graph's
  /// values.
  Tensor run_reference(const std::vector<Tensor>& inputs);
  Tensor run_compiled(const std::vector<Tensor>& inputs, bool alone, double weight = 1);

  std::vector<LayerError> layers;

 private:
  const Graph &reference_, &compiled_;
  const Machine& machine_;
  std::map<NodeId, size_t> in_reference_, in_compiled_;
  std::vector<Tensor> expected_;
};

/// In the order in which they run. `compiled` is a quantized graph, which is simulated, or a CPU program; `reference`
/// is the float graph that it was made from.
std::vector<LayerError> compare_layers(const Graph& reference, const Graph& compiled, const Dataset& data,
                                       const Machine& machine);

/// The first layer whose own error is large, both in itself and beside the others'. Null if there is none.
const LayerError* first_departure(const std::vector<LayerError>& layers);

}  // namespace hexport
