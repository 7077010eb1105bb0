#include "models/import/onnx/operators/algebra.h"

namespace hexport::onnx {
namespace {

template <Unary::Function kFunction>
Value import_unary(Operation& op) {
  return unary(kFunction, op.input(0));
}

/// For functions that integers have too, and whose result depends on no more of them than a float keeps.
template <Unary::Function kFunction>
Value import_unary_of_any(Operation& op) {
  return cast(unary(kFunction, cast(op.input(0), DType::kF32)), op.input(0).type().dtype);
}

Value import_relu(Operation& op) {
  const Value x = op.input(0);
  if (x.type().dtype == DType::kF32) return unary(kRelu, x);
  const Value wide = cast(x, DType::kI64);
  return cast(maximum(wide, number(wide, 0)), x.type().dtype);
}

Value negative_part(Value x) { return minimum(x, number(x, 0)); }

Value import_leaky_relu(Operation& op) {
  const Value x = op.input(0);
  const float slope = op.real("alpha", 0.01f);
  return slope <= 1 ? maximum(x, x * slope) : minimum(x, x * slope);
}

Value import_prelu(Operation& op) { return import_relu(op) + negative_part(op.input(0)) * op.input(1); }

/// x above zero, and alpha * (exp(x / width) - 1) below.
Value exponential_unit(Value x, float alpha, float width = 1) {
  return unary(kRelu, x) + (unary(kExp, negative_part(x) * (1.0 / width)) + -1) * alpha;
}

Value import_elu(Operation& op) { return exponential_unit(op.input(0), op.real("alpha", 1)); }

Value import_celu(Operation& op) { return exponential_unit(op.input(0), op.real("alpha", 1), op.real("alpha", 1)); }

Value import_selu(Operation& op) {
  return exponential_unit(op.input(0), op.real("alpha", 1.6732632f)) * op.real("gamma", 1.050701f);
}

Value import_hard_sigmoid(Operation& op) {
  return clip(op.input(0) * op.real("alpha", 0.2f) + op.real("beta", 0.5f), 0, 1);
}

Value import_gelu(Operation& op) {
  return unary(op.choice("approximate", {"none", "tanh"}) == 0 ? kGelu : kGeluTanh, op.input(0));
}

template <Unary::Function kFunction>
Value import_biased(Operation& op) {
  return unary(kFunction, affine(op.input(0), {}, op.optional(1)));
}

Value swish(Value x, float alpha) { return alpha == 1 ? unary(kSilu, x) : x * unary(kSigmoid, x * alpha); }

Value import_thresholded_relu(Operation& op) {
  const Value x = op.input(0);
  return select(less(number(x, op.real("alpha", 1)), x), x, number(x, 0));
}

Value import_shrink(Operation& op) {
  const Value x = op.input(0);
  const Value shrunk = x - unary(kSign, x) * op.real("bias", 0);
  return select(less(number(x, op.real("lambd", 0.5f)), unary(kAbs, x)), shrunk, number(x, 0));
}

Value import_clip(Operation& op) {
  const Value x = op.input(0), low = op.optional(1), high = op.optional(2);
  const auto is_fixed = [](Value limit) { return !limit || (limit.is_constant() && limit.shape().count() == 1); };
  if (x.type().dtype == DType::kF32 && is_fixed(low) && is_fixed(high)) {
    return clip(x, low ? op.known_floats(1)[0] : op.real("min", -kInfinity),
                high ? op.known_floats(2)[0] : op.real("max", kInfinity));
  }
  const DType dtype = is_computable(x.type().dtype) ? x.type().dtype : DType::kI32;
  Value y = cast(x, dtype);
  if (low) y = maximum(y, cast(low, dtype));
  if (high) y = minimum(y, cast(high, dtype));
  return cast(y, x.type().dtype);
}

Value import_dropout(Operation& op) {
  const bool drops_any = !op.optional(1) || !op.input(1).is_constant() || op.known_floats(1) != std::vector{0.0f};
  if (op.optional(2) && op.known_integer(2) != 0 && drops_any)
    fail("it is in training mode\n  export the model after calling eval()");
  const Value x = op.input(0);
  if (op.wants(1)) op.set_output(1, broadcast_to(cast(number(x, 1), DType::kBool), x.shape()));
  return x;
}

}  // namespace

const Operators kActivationOperators = {
    {"Acos", import_unary<kAcos>},
    {"Acosh", import_unary<kAcosh>},
    {"Asin", import_unary<kAsin>},
    {"Asinh", import_unary<kAsinh>},
    {"Atan", import_unary<kAtan>},
    {"Atanh", import_unary<kAtanh>},
    {"Ceil", import_unary<kCeil>},
    {"Celu", import_celu},
    {"Clip", import_clip},
    {"Cos", import_unary<kCos>},
    {"Cosh", import_unary<kCosh>},
    {"Dropout", import_dropout},
    {"Elu", import_elu},
    {"Erf", import_unary<kErf>},
    {"Exp", import_unary<kExp>},
    {"Floor", import_unary<kFloor>},
    {"Gelu", import_gelu},
    {"HardSigmoid", import_hard_sigmoid},
    {"HardSwish", import_unary<kHardSwish>},
    {"LeakyRelu", import_leaky_relu},
    {"Log", import_unary<kLog>},
    {"Mish", [](Operation& op) { return op.input(0) * unary(kTanh, unary(kSoftplus, op.input(0))); }},
    {"PRelu", import_prelu},
    {"Relu", import_relu},
    {"Round", import_unary<kRound>},
    {"Selu", import_selu},
    {"Shrink", import_shrink},
    {"Sigmoid", import_unary<kSigmoid>},
    {"Sign", import_unary_of_any<kSign>},
    {"Sin", import_unary<kSin>},
    {"Sinh", import_unary<kSinh>},
    {"Softplus", import_unary<kSoftplus>},
    {"Softsign", [](Operation& op) { return op.input(0) / (absolute(op.input(0)) + 1); }},
    {"Sqrt", import_unary<kSqrt>},
    {"Swish", [](Operation& op) { return swish(op.input(0), op.real("alpha", 1)); }},
    {"Tan", import_unary<kTan>},
    {"Tanh", import_unary<kTanh>},
    {"ThresholdedRelu", import_thresholded_relu},
    {"com.microsoft.BiasGelu", import_biased<kGelu>},
    {"com.microsoft.FastGelu", import_biased<kGeluTanh>},
    {"com.microsoft.Gelu", import_unary<kGelu>},
    {"com.microsoft.QuickGelu", [](Operation& op) { return swish(op.input(0), op.real("alpha", 1.702f)); }},
};

}  // namespace hexport::onnx
