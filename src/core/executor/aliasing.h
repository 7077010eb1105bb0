#pragma once

#include "core/ops/call.h"
#include "core/ops/layout.h"
#include "core/ops/store.h"

namespace hexport {

/// Whether an op's output is just another view of its first input's memory, so that running it takes nothing.
constexpr bool is_view(OpId op) { return op == Reshape::kId || op == Part::kId; }

/// Whether an op's output lies in its first input's memory. The planner and the executor must agree on this.
constexpr bool is_in_place(OpId op) { return is_view(op) || op == Store::kId; }

}  // namespace hexport
