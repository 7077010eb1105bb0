#pragma once

#include "compiler/ir/interpreter.h"
#include "compiler/quant/dataset.h"

namespace hexport::cpu {

/// Turns each Attention into an Int8Attention if that is faster and, on every sample, about as exact as an int8
/// product is.
Graph with_int8_attention(const Graph& graph, const Dataset& samples, const Machine& machine);

}  // namespace hexport::cpu
