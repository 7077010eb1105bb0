#pragma once

#include <functional>
#include <map>

#include "core/executor/bundle.h"

namespace hexport {

/// By node, what must hold of its value if the NPU's answer is to be right. Each fails, with the cause, if it does not.
using RangeGuards = std::multimap<uint32_t, std::function<void(Span<const float>)>>;

/// For an entry's program, or its quantized graph: of what the host hands to the NPU, and of the results.
RangeGuards find_range_guards(const stored::Entry& entry, const stored::Graph& graph);

}  // namespace hexport
