#pragma once

#include <gtest/gtest.h>

#include "common/tensors.h"
#include "compiler/ir/interpreter.h"
#include "compiler/ir/work.h"

namespace hexport {

inline std::vector<Tensor> noise_inputs(const Graph& graph, unsigned seed = 7) {
  Noise noise(seed);
  std::vector<Tensor> inputs;
  for (const NodeId id : graph.inputs()) inputs.push_back(noise(graph[id].type.shape).to(graph[id].type.dtype));
  return inputs;
}

/// Runs both graphs on the same noise, by the ops' references.
inline void expect_same_results(const Graph& before, const Graph& after, double tolerance = 1e-5) {
  const std::vector<Tensor> inputs = noise_inputs(before);
  const std::vector<Tensor> expected = interpret(before, inputs), actual = interpret(after, inputs);
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < actual.size(); ++i)
    EXPECT_LE(relative_error(actual[i], expected[i]), tolerance) << to_string(after);
}

}  // namespace hexport
