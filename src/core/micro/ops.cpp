// Defines hexport_micro_op_NAME for each op. An exported model names those that it uses.

#include "core/kernels/scalar.h"
#include "core/micro/op.h"
#include "core/steps/step_list.h"

namespace hexport {
namespace {

template <auto Kernel>
void add_kernel(Kernels& table) {
  constexpr auto kFunction = portable::kKernels.*Kernel;
  table.*Kernel = kFunction;
}

template <class Op, class Fast, auto... Listed>
consteval HexportMicroOp micro_op() {
  StepKind step = step_of<Op, Fast>();
  step.describe = nullptr;  // These are for the compiler, and the references are in double precision.
  step.reference = nullptr;
  return {step, []([[maybe_unused]] Kernels& table) { (add_kernel<Listed>(table), ...); }};
}

}  // namespace

#define HEXPORT_MICRO_OP(Op, ...)                                                         \
  static_assert(__builtin_strcmp(Op::kName, #Op) == 0, "`export` goes by the op's name"); \
  extern "C" constinit const HexportMicroOp hexport_micro_op_##Op = micro_op<Op, __VA_ARGS__>();
HEXPORT_FOR_EACH_STEP(HEXPORT_MICRO_OP)
#undef HEXPORT_MICRO_OP

}  // namespace hexport
