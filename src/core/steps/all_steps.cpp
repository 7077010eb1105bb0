#include "core/steps/step_list.h"

namespace hexport {
namespace {

#define HEXPORT_STEP_KIND(Op, Fast, ...) step_of<Op, Fast>(),
constexpr StepKind kSteps[] = {HEXPORT_FOR_EACH_STEP(HEXPORT_STEP_KIND)};
#undef HEXPORT_STEP_KIND

static_assert(std::ranges::all_of(kSteps, [](const StepKind& kind) { return find_step(kind.id, kSteps) == &kind; }),
              "two steps have one id");

}  // namespace

Span<const StepKind> all_steps() { return kSteps; }

}  // namespace hexport
