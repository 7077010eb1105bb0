#pragma once

#include "common/graphs.h"
#include "compiler/ir/build.h"
#include "compiler/passes/simplify.h"
#include "core/ops/conv.h"
#include "core/ops/layout.h"
#include "core/ops/product.h"
#include "core/ops/reduce.h"

namespace hexport {

/// Builds a graph as an exporter would spell it, and checks what `simplify` makes of it.
class Simplified : public testing::Test {
 protected:
  Value input(const Shape& shape) { return graph.add_input("x", {DType::kF32, shape}); }
  Value constant(const Shape& shape) { return graph.add_constant(noise(shape, 0.5f)); }
  Value number(float value) { return graph.add_constant(Tensor::scalar(value)); }

  static Value product(Value a, Value b) { return add_op(MatMul{}, {a, b}); }
  static Value mean(Value x, int first, int last) { return add_op(Reduce{Reduce::Function::kMean, first, last}, {x}); }

  /// A 1x1 convolution of a channel-first image.
  Value convolve(Value x, int64_t channels) {
    const Value y = add_op(Conv{}, {transpose(x, {0, 2, 3, 1}), constant({channels, 1, 1, x.shape()[1]})});
    return transpose(y, {0, 3, 1, 2});
  }

  /// The simplified graph, once it is shown to compute the same.
  Graph simplified(Value output) {
    graph.add_output("y", output);
    Graph after = graph.pruned();
    simplify(after);
    expect_same_results(graph, after);
    return after;
  }

  /// The names of its ops, in order.
  std::string simplified_ops(Value output) {
    const Graph after = simplified(output);
    std::string names;
    for (NodeId id = 0; id < after.size(); ++id) {
      if (after[id].op) names.append(names.empty() ? "" : " ").append(after[id].op.kind().name);
    }
    return names;
  }

  Graph graph;
  Noise noise;
};

}  // namespace hexport
