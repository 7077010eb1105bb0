#include "models/import/onnx/operators/algebra.h"

namespace hexport::onnx {
namespace {

using enum Binary::Function;

/// Integers of 8 and 16 bits compute as i32, and wrap when they are narrowed again.
Value widened(Value x) { return is_computable(x.type().dtype) ? x : cast(x, DType::kI32); }

Value as_first_input(Value result, const Operation& op) { return cast(result, op.input(0).type().dtype); }

/// Of any number of inputs.
template <Binary::Function kFunction>
Value import_binary(Operation& op) {
  Value result = widened(op.input(0));
  for (size_t i = 1; i < op.inputs.size(); ++i) result = binary(kFunction, result, widened(op.input(i)));
  return as_first_input(result, op);
}

template <Binary::Function kFunction, size_t kLeft = 0>
Value import_comparison(Operation& op) {
  return binary(kFunction, widened(op.input(kLeft)), widened(op.input(1 - kLeft)));
}

Value import_mod(Operation& op) {
  const Value divisor = widened(op.input(1));
  const Value remainder = binary(kRemainder, widened(op.input(0)), divisor);
  if (op.flag("fmod")) return as_first_input(remainder, op);
  // Otherwise the result has the sign of the divisor.
  const Value zero = number(divisor, 0);
  const Value is_right = maximum(equal(remainder, zero), equal(less(remainder, zero), less(divisor, zero)));
  return as_first_input(select(is_right, remainder, remainder + divisor), op);
}

Value import_pow(Operation& op) {
  const Value base = op.input(0), exponent = op.input(1);
  const DType dtype = is_float(base.type().dtype) || is_float(exponent.type().dtype) ? DType::kF32 : DType::kI64;
  return as_first_input(binary(kPower, cast(base, dtype), cast(exponent, dtype)), op);
}

Value import_is_inf(Operation& op) {
  const Value x = op.input(0);
  const auto detect = [&](std::string_view flag, float infinity) {
    return equal(x, number(x, op.flag(flag, true) ? infinity : std::numeric_limits<float>::quiet_NaN()));
  };
  return maximum(detect("detect_positive", kInfinity), detect("detect_negative", -kInfinity));
}

/// Exporters write masks' logic with the bitwise operators too.
template <Value (*kLogical)(Operation&)>
Value import_bitwise(Operation& op) {
  if (op.input(0).type().dtype != DType::kBool) fail("hexport has this operator for booleans only");
  return kLogical(op);
}

Value import_cast(Operation& op) {
  const DType dtype = require_dtype(op.integer("to"));
  const auto sums = op.sources.integer_sums.find(op.input(0).id());
  return dtype == DType::kF32 && sums != op.sources.integer_sums.end() ? sums->second : cast(op.input(0), dtype);
}

Value import_not(Operation& op) { return logical_not(op.input(0)); }

Value import_xor(Operation& op) { return logical_not(import_comparison<kEqual>(op)); }

}  // namespace

const Operators kArithmeticOperators = {
    {"Abs", [](Operation& op) { return absolute(op.input(0)); }},
    {"Add", import_binary<kAdd>},
    {"And", import_binary<kMin>},
    {"BitwiseAnd", import_bitwise<import_binary<kMin>>},
    {"BitwiseNot", import_bitwise<import_not>},
    {"BitwiseOr", import_bitwise<import_binary<kMax>>},
    {"BitwiseXor", import_bitwise<import_xor>},
    {"Cast", import_cast},
    {"CastLike", [](Operation& op) { return cast(op.input(0), op.input(1).type().dtype); }},
    {"Div", import_binary<kDivide>},
    {"Equal", import_comparison<kEqual>},
    {"Greater", import_comparison<kLess, 1>},
    {"GreaterOrEqual", import_comparison<kLessOrEqual, 1>},
    {"IsInf", import_is_inf},
    {"IsNaN", [](Operation& op) { return logical_not(equal(op.input(0), op.input(0))); }},
    {"Less", import_comparison<kLess>},
    {"LessOrEqual", import_comparison<kLessOrEqual>},
    {"Max", import_binary<kMax>},
    {"Mean", [](Operation& op) { return import_binary<kAdd>(op) * (1.0 / op.inputs.size()); }},
    {"Min", import_binary<kMin>},
    {"Mod", import_mod},
    {"Mul", import_binary<kMultiply>},
    {"Neg", [](Operation& op) { return as_first_input(widened(op.input(0)) * -1, op); }},
    {"Not", import_not},
    {"Or", import_binary<kMax>},
    {"Pow", import_pow},
    {"Reciprocal", [](Operation& op) { return number(op.input(0), 1) / op.input(0); }},
    {"Sub", import_binary<kSubtract>},
    {"Sum", import_binary<kAdd>},
    {"Where", [](Operation& op) { return select(op.input(0), op.input(1), op.input(2)); }},
    {"Xor", import_xor},
};

}  // namespace hexport::onnx
