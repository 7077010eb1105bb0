#pragma once

#include "common/tensors.h"
#include "compiler/ir/build.h"
#include "core/ops/attention.h"
#include "core/ops/normalize.h"

namespace hexport {

/// Pre-norm blocks of two heads on 16 tokens, between a layer called "stem" and one called "head". Each other layer is
/// named for its job: "queries", "keys", "values", "out", "up" and "down".
inline Graph plain_transformer(int blocks) {
  Graph graph;
  Noise noise;
  const auto layer = [&](const char* name, Value x, int64_t width = 8) {
    graph.set_scope(name);
    return linear(x, graph.add_constant(noise({width, x.shape()[-1]}, 0.3f)));
  };
  Value x = layer("stem", graph.add_input("x", {DType::kF32, {1, 16, 3}}));
  for (int block = 0; block < blocks; ++block) {
    const Value normed = add_op(Norm{}, {x});
    const std::vector operands = {layer("queries", normed), layer("keys", normed), layer("values", normed)};
    graph.set_scope("attention" + std::to_string(block));
    x = x + layer("out", add_op(Attention{2, 1}, operands));
    x = x + layer("down", unary(Unary::Function::kGelu, layer("up", add_op(Norm{}, {x}), 32)));
  }
  graph.add_output("y", layer("head", x, 2));
  return graph;
}

}  // namespace hexport
