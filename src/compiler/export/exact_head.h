#pragma once

#include "compiler/ir/graph.h"
#include "runtime/qnn/chips.h"

namespace hexport {

/// Whether a quantized head counts on the host to score its likeliest tokens again (runtime/generation/rescore.h).
bool is_rough_head(const Graph& head);

/// For a runtime that will not: one with weights of 8 bits, made from the table that it is tied to.
Graph exact_head(const Graph& rough, const Tensor& table, const qnn::Chip& chip);

}  // namespace hexport
