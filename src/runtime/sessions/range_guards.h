#pragma once

#include <functional>
#include <map>
#include <string>

#include "core/executor/bundle.h"

namespace hexport {

/// By node, what must hold of its value if a quantized model's answer is to be right. Each fails, with the cause, if it
/// does not.
using RangeGuards = std::multimap<uint32_t, std::function<void(const View&)>>;

/// The guard of an f32 value, from a check of its elements.
inline auto on_floats(const auto& check) {
  return [check](const View& value) { check(Span<const float>(value.as<float>(), value.count())); };
}

/// Says that the `range` would clip these values.
[[noreturn]] void refuse_handover(const std::string& subject, const char* range, float low, float high,
                                  Span<const float> values);

/// For an entry's program, or its quantized graph: of what is handed to the NPU or made bytes, and of the results.
RangeGuards find_range_guards(const stored::Entry& entry, const stored::Graph& graph);

}  // namespace hexport
