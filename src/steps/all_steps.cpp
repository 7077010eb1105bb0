#include "ops/attention.h"
#include "ops/call.h"
#include "ops/cast.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/layout.h"
#include "ops/normalize.h"
#include "ops/product.h"
#include "ops/resize.h"
#include "ops/store.h"
#include "steps/step.h"

namespace hexport {
namespace {

constexpr StepKind kSteps[] = {
    step_of<Unary>(),   step_of<Binary>(),    step_of<Reshape>(),    step_of<Transpose>(), step_of<Slice>(),
    step_of<Concat>(),  step_of<Linear>(),    step_of<MatMul>(),     step_of<Conv>(),      step_of<Norm>(),
    step_of<Softmax>(), step_of<Attention>(), step_of<Rope>(),       step_of<Store>(),     step_of<Resize>(),
    step_of<Cast>(),    step_of<Quantize>(),  step_of<Dequantize>(), step_of<Call>(),      step_of<Part>(),
};

static_assert(std::ranges::all_of(kSteps, [](const StepKind& kind) { return find_step(kind.id, kSteps) == &kind; }),
              "two steps have one id");

}  // namespace

Span<const StepKind> all_steps() { return kSteps; }

}  // namespace hexport
