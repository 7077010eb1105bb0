#include "compiler/quant/transforms/layers.h"

#include <cmath>

#include "core/ops/product.h"

namespace hexport {

bool is_private_linear(const Graph& graph, NodeId id) { return graph.uses(id) == 1 && is_plain_linear(graph, id); }

std::vector<std::vector<NodeId>> readers_of(const Graph& graph) {
  std::vector<std::vector<NodeId>> readers(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    for (const NodeId input : graph[id].inputs) {
      if (input != kNoNode) readers[input].push_back(id);
    }
  }
  for (const GraphOutput& output : graph.outputs()) readers[output.node].push_back(kNoNode);
  return readers;
}

Value vector_beside(Value beside, const std::vector<float>& values) {
  return beside.graph().add_constant(Tensor::of({std::ssize(values)}, values));
}

void scale_outputs(std::vector<Value>& inputs, Value factors) {
  for (size_t index = 1; index < inputs.size(); ++index) {
    inputs[index] = inputs[index] * reshape(factors, factors.shape() + Shape::filled(inputs[index].rank() - 1, 1));
  }
}

void lower_outputs(std::vector<Value>& inputs, const std::vector<float>& amounts) {
  inputs.resize(3);
  inputs[2] = (inputs[2] ? inputs[2] : scalar(inputs[0], 0)) - vector_beside(inputs[0], amounts);
}

void mix_outputs(std::vector<Value>& inputs, Value matrix) {
  for (size_t index = 1; index < inputs.size(); ++index) {
    const Shape shape = inputs[index].shape();
    const Value runs = reshape(inputs[index], {-1, matrix.shape()[1], shape.count_after(0)});
    inputs[index] = reshape(add_op(MatMul{}, {matrix, runs}), shape);
  }
}

bool are_factors(const std::vector<float>& numbers, int64_t count) {
  return std::ssize(numbers) == count &&
         std::ranges::all_of(numbers, [](float x) { return std::isnormal(x) && x > 0; });
}

float median_of(std::vector<float> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

}  // namespace hexport
