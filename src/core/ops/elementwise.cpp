#include "core/ops/elementwise.h"

#include <cmath>
#include <numbers>

#include "core/ops/indexing.h"

namespace hexport {
namespace {

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

double gelu_tanh(double x) {
  constexpr double kSqrtTwoOverPi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return x / 2 * (1 + std::tanh(kSqrtTwoOverPi * (x + 0.044715 * x * x * x)));
}

struct UnaryFunction {
  const char* name;
  double (*apply)(double);
};

constexpr UnaryFunction kUnaryFunctions[] = {
    {"relu", [](double x) { return x < 0 ? 0 : x; }},
    {"gelu", [](double x) { return x / 2 * std::erfc(-x / std::numbers::sqrt2); }},
    {"gelu_tanh", gelu_tanh},
    {"silu", [](double x) { return x * sigmoid(x); }},
    {"sigmoid", sigmoid},
    {"tanh", [](double x) { return std::tanh(x); }},
    {"exp", [](double x) { return std::exp(x); }},
    {"hard_swish", [](double x) { return x * std::clamp(x / 6 + 0.5, 0.0, 1.0); }},
    {"softplus", [](double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }},
    {"erf", [](double x) { return std::erf(x); }},
    {"log", [](double x) { return std::log(x); }},
    {"sqrt", [](double x) { return std::sqrt(x); }},
    {"abs", [](double x) { return std::abs(x); }},
    {"sign", [](double x) { return x > 0   ? 1
                                   : x < 0 ? -1
                                           : x; }},
    {"floor", [](double x) { return std::floor(x); }},
    {"ceil", [](double x) { return std::ceil(x); }},
    {"round", [](double x) { return std::rint(x); }},
    {"sin", [](double x) { return std::sin(x); }},
    {"cos", [](double x) { return std::cos(x); }},
    {"tan", [](double x) { return std::tan(x); }},
    {"asin", [](double x) { return std::asin(x); }},
    {"acos", [](double x) { return std::acos(x); }},
    {"atan", [](double x) { return std::atan(x); }},
    {"sinh", [](double x) { return std::sinh(x); }},
    {"cosh", [](double x) { return std::cosh(x); }},
    {"asinh", [](double x) { return std::asinh(x); }},
    {"acosh", [](double x) { return std::acosh(x); }},
    {"atanh", [](double x) { return std::atanh(x); }},
};
static_assert(std::size(kUnaryFunctions) == static_cast<size_t>(Unary::Function::kCount));

constexpr const char* kBinaryNames[] = {"add", "subtract", "multiply", "divide", "remainder",    "power",
                                        "min", "max",      "equal",    "less",   "less_or_equal"};
static_assert(std::size(kBinaryNames) == static_cast<size_t>(Binary::Function::kCount));

template <class T, class Apply>
void combine(Inputs in, MutableView out, const Apply& apply) {
  const Shape shape = out.rank() == 0 ? Shape{1} : out.shape;
  const Dims a_strides = broadcast_strides(in[0].shape, shape);
  const Dims b_strides = broadcast_strides(in[1].shape, shape);
  auto* y = out.as<decltype(apply(T{}, T{}))>();
  for_each_index(shape.part(0, shape.rank() - 1), [&](const Dims& row) {
    const T* a = in[0].as<T>() + offset_of(row, a_strides);
    const T* b = in[1].as<T>() + offset_of(row, b_strides);
    for (int64_t i = 0; i < shape[-1]; ++i) *y++ = apply(a[i * a_strides[-1]], b[i * b_strides[-1]]);
  });
}

template <class T>
T divide(T a, T b) {
  if (std::is_integral_v<T> && (b == 0 || int64_t(b) == -1)) return T(Wrapping<T>(a) * Wrapping<T>(b));
  return T(a / b);
}

template <class T>
T remainder_of(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return b == 0 || int64_t{b} == -1 ? T{0} : T(a % b);
  } else {
    return std::fmod(a, b);
  }
}

template <class T>
T power(T base, T exponent) {
  if constexpr (std::is_integral_v<T>) {
    auto result = Wrapping<T>{1}, square = Wrapping<T>(base);
    for (T rest = exponent; rest != 0; rest /= 2, square *= square) result *= rest % 2 != 0 ? square : 1;
    return int64_t{exponent} < 0 ? divide(T{1}, T(result)) : T(result);
  } else {
    return std::pow(base, exponent);
  }
}

template <class T>
void apply_binary(Binary::Function function, Inputs in, MutableView out) {
  using enum Binary::Function;
  using W = Wrapping<T>;
  switch (function) {
    case kAdd: return combine<T>(in, out, [](T a, T b) { return T(W(a) + W(b)); });
    case kSubtract: return combine<T>(in, out, [](T a, T b) { return T(W(a) - W(b)); });
    case kMultiply: return combine<T>(in, out, [](T a, T b) { return T(W(a) * W(b)); });
    case kDivide: return combine<T>(in, out, divide<T>);
    case kRemainder: return combine<T>(in, out, remainder_of<T>);
    case kPower: return combine<T>(in, out, power<T>);
    case kMin: return combine<T>(in, out, [](T a, T b) { return std::min(a, b); });
    case kMax: return combine<T>(in, out, [](T a, T b) { return std::max(a, b); });
    case kEqual: return combine<T>(in, out, [](T a, T b) { return uint8_t{a == b}; });
    case kLess: return combine<T>(in, out, [](T a, T b) { return uint8_t{a < b}; });
    default: return combine<T>(in, out, [](T a, T b) { return uint8_t{a <= b}; });
  }
}

}  // namespace

const char* name_of(Unary::Function function) { return kUnaryFunctions[static_cast<size_t>(function)].name; }
const char* name_of(Binary::Function function) { return kBinaryNames[static_cast<size_t>(function)]; }

double Unary::operator()(double x) const { return kUnaryFunctions[static_cast<size_t>(function)].apply(x); }

Result<Type> Unary::infer(Inputs in) const {
  HEXPORT_TRY(in.expect_floats(1));
  return Type(in[0]);
}

void Unary::reference(Inputs in, MutableView out) const {
  std::transform(in[0].as<float>(), in[0].as<float>() + out.count(), out.as<float>(),
                 [this](float x) { return static_cast<float>((*this)(x)); });
}

Result<Type> Binary::infer(Inputs in) const {
  HEXPORT_TRY(in.expect(2));
  HEXPORT_REQUIRE(in[0].dtype == in[1].dtype && is_computable(in[0].dtype),
                  "the inputs must both be f32, i32, i64 or bool");
  const Result<Shape> shape = broadcast(in[0].shape, in[1].shape);
  HEXPORT_TRY(shape);
  return Type{function >= Function::kEqual ? DType::kBool : in[0].dtype, *shape};
}

void Binary::reference(Inputs in, MutableView out) const {
  with_computable(in[0].dtype, [&]<class T>(T) { apply_binary<T>(function, in, out); });
}

Result<Type> PRelu::infer(Inputs in) const {
  HEXPORT_TRY(in.expect_floats(2));
  HEXPORT_REQUIRE(in[0].rank() > 0 && in[1].shape == Shape{in[0].shape[-1]}, "it takes a slope for each channel");
  return Type(in[0]);
}

void PRelu::reference(Inputs in, MutableView out) const {
  combine<float>(in, out, [](float x, float slope) { return std::max(x, 0.0f) + std::min(x, 0.0f) * slope; });
}

Result<Type> Clip::infer(Inputs in) const {
  HEXPORT_TRY(in.expect_floats(1));
  return Type(in[0]);
}

void Clip::reference(Inputs in, MutableView out) const {
  std::transform(in[0].as<float>(), in[0].as<float>() + out.count(), out.as<float>(),
                 [this](float x) { return std::min(std::max(x, low), high); });
}

Result<Type> Select::infer(Inputs in) const {
  HEXPORT_TRY(in.expect(3));
  HEXPORT_REQUIRE(in[0].dtype == DType::kBool && in[1].dtype == in[2].dtype, "it takes a bool and two of one type");
  Result<Shape> shape = broadcast(in[0].shape, in[1].shape);
  if (shape) shape = broadcast(*shape, in[2].shape);
  HEXPORT_TRY(shape);
  return Type{in[1].dtype, *shape};
}

void Select::reference(Inputs in, MutableView out) const {
  Dims strides[3];
  for (size_t i = 0; i < 3; ++i) strides[i] = broadcast_strides(in[i].shape, out.shape);
  const size_t size = size_of(out.dtype);
  for_each_index(out.shape, [&](const Dims& at) {
    const size_t chosen = in[0].as<uint8_t>()[offset_of(at, strides[0])] != 0 ? 1 : 2;
    out.data = std::copy_n(in[chosen].data + offset_of(at, strides[chosen]) * size, size, out.data);
  });
}

}  // namespace hexport
