#pragma once

// Arithmetic on a layer's weights, for transforms.

#include "compiler/ir/build.h"
#include "compiler/ir/layer.h"

namespace hexport {

/// Whether it is a plain Linear that is read only once.
bool is_private_linear(const Graph& graph, NodeId id);

/// For each node, the ops that read it; kNoNode stands for an output.
std::vector<std::vector<NodeId>> readers_of(const Graph& graph);

Value vector_beside(Value beside, const std::vector<float>& values);

/// Changes a layer's inputs so that each output channel is multiplied by its factor.
void scale_outputs(std::vector<Value>& inputs, Value factors);

/// Changes a layer's inputs so that each output channel is less by its amount.
void lower_outputs(std::vector<Value>& inputs, const std::vector<float>& amounts);

/// Changes a layer's inputs so that each run of `matrix`'s size among its output channels is multiplied by `matrix`.
void mix_outputs(std::vector<Value>& inputs, Value matrix);

/// Whether they are `count` numbers that can be multiplied by, and divided by again.
bool are_factors(const std::vector<float>& numbers, int64_t count);

/// The middle one.
float median_of(std::vector<float> values);

}  // namespace hexport
