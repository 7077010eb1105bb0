#include "core/steps/elementwise.h"

#include "core/ops/indexing.h"
#include "core/steps/tasks.h"

namespace hexport {
namespace {

constexpr std::pair<Unary::Function, Activation::Function> kActivations[] = {
    {Unary::Function::kRelu, Activation::Function::kRelu},
    {Unary::Function::kGelu, Activation::Function::kGelu},
    {Unary::Function::kGeluTanh, Activation::Function::kGeluTanh},
    {Unary::Function::kSilu, Activation::Function::kSilu},
    {Unary::Function::kSigmoid, Activation::Function::kSigmoid},
    {Unary::Function::kTanh, Activation::Function::kTanh},
    {Unary::Function::kExp, Activation::Function::kExp},
    {Unary::Function::kHardSwish, Activation::Function::kHardSwish},
};

std::optional<Arithmetic> arithmetic_of(Binary::Function function) {
  switch (function) {
    case Binary::Function::kAdd: return Arithmetic::kAdd;
    case Binary::Function::kSubtract: return Arithmetic::kSubtract;
    case Binary::Function::kMultiply: return Arithmetic::kMultiply;
    case Binary::Function::kDivide: return Arithmetic::kDivide;
    case Binary::Function::kMin: return Arithmetic::kMin;
    case Binary::Function::kMax: return Arithmetic::kMax;
    default: return std::nullopt;
  }
}

/// An input of a broadcast, indexed as the output is.
struct Rows {
  const float* data;
  Dims strides;

  Rows(const View& input, const Shape& out) : data(input.as<float>()), strides(broadcast_strides(input.shape, out)) {}

  bool repeats_along(int axis) const { return strides[axis] == 0; }
  Operand at(const Dims& row, int64_t offset, bool repeats) const {
    return {data + offset_of(row, strides) + (repeats ? 0 : offset), repeats};
  }
};

void activate_all(Activation activation, const View& x, MutableView out, const Workspace& workspace) {
  for_each_range(workspace.parallel, out.count(), 1, [&](int64_t first, int64_t count) {
    workspace.kernels.activate(activation, x.as<float>() + first, out.as<float>() + first, count);
  });
}

}  // namespace

std::optional<Activation> activation_of(Unary::Function function) {
  for (const auto& [unary, activation] : kActivations) {
    if (unary == function) return Activation{activation};
  }
  return std::nullopt;
}

Activation activation_of(const Clip& clip) { return {Activation::Function::kClip, clip.low, clip.high}; }

double apply_exactly(Activation activation, double x) {
  if (activation.function == Activation::Function::kClip) {
    return std::min<double>(std::max<double>(x, activation.low), activation.high);
  }
  for (const auto& [unary, candidate] : kActivations) {
    if (candidate == activation.function) return Unary{unary}(x);
  }
  return x;
}

void FastUnary::run(const Unary& op, Inputs in, MutableView out, const Workspace& workspace) {
  const std::optional<Activation> activation = activation_of(op.function);
  if (!activation || in[0].dtype != DType::kF32) return op.reference(in, out);
  activate_all(*activation, in[0], out, workspace);
}

void FastClip::run(const Clip& op, Inputs in, MutableView out, const Workspace& workspace) {
  activate_all(activation_of(op), in[0], out, workspace);
}

void FastBinary::run(const Binary& op, Inputs in, MutableView out, const Workspace& workspace) {
  const std::optional<Arithmetic> arithmetic = arithmetic_of(op.function);
  const bool floats = in[0].dtype == DType::kF32 && in[1].dtype == DType::kF32;
  if (!arithmetic || !floats || out.count() <= 1) return op.reference(in, out);

  // A row is all the last axes along which neither input changes from running to repeating.
  const Rows a(in[0], out.shape), b(in[1], out.shape);
  int outer = out.rank() - 1;
  while (out.shape[outer] == 1) --outer;
  const bool a_repeats = a.repeats_along(outer), b_repeats = b.repeats_along(outer);
  const auto continues = [&](int axis) {
    return out.shape[axis] == 1 || (a.repeats_along(axis) == a_repeats && b.repeats_along(axis) == b_repeats);
  };
  while (outer > 0 && continues(outer - 1)) --outer;
  const Shape rows = out.shape.part(0, outer);
  const int64_t length = out.shape.count_after(outer - 1);

  for_each_range(workspace.parallel, out.count(), 1, [&](int64_t first, int64_t count) {
    Dims row = index_at(first / length, rows);
    for (int64_t end = first + count, offset = first % length; first < end; offset = 0, advance(row, rows)) {
      const int64_t run = std::min(length - offset, end - first);
      workspace.kernels.combine(*arithmetic, a.at(row, offset, a_repeats), b.at(row, offset, b_repeats),
                                out.as<float>() + first, run);
      first += run;
    }
  });
}

}  // namespace hexport
