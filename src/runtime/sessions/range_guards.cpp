#include "runtime/sessions/range_guards.h"

#include "runtime/sessions/input_ranges.h"
#include "runtime/sessions/result_ranges.h"

namespace hexport {

RangeGuards find_range_guards(const stored::Entry& entry, const stored::Graph& graph) {
  RangeGuards guards;
  if (!entry.guards_inputs()) return guards;
  for (const Handover& each : find_handovers(graph))
    guards.emplace(each.value, std::bind_front(&Handover::check, each));
  if (entry.quantized() == nullptr) return guards;
  for (const Ceiling& each : find_ceilings(*entry.quantized(), graph))
    guards.emplace(each.value, std::bind_front(&Ceiling::check, each));
  return guards;
}

}  // namespace hexport
