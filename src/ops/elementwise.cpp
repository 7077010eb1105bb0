#include "ops/elementwise.h"

#include <cmath>
#include <numbers>

#include "ops/indexing.h"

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
};
static_assert(std::size(kUnaryFunctions) == static_cast<size_t>(Unary::Function::kCount));

constexpr const char* kBinaryNames[] = {"add", "subtract", "multiply", "divide"};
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
  HEXPORT_TRY(in.expect_floats(2));
  const Result<Shape> shape = broadcast(in[0].shape, in[1].shape);
  HEXPORT_TRY(shape);
  return Type{DType::kF32, *shape};
}

void Binary::reference(Inputs in, MutableView out) const {
  switch (function) {
    case Function::kAdd: return combine<float>(in, out, [](float a, float b) { return a + b; });
    case Function::kSubtract: return combine<float>(in, out, [](float a, float b) { return a - b; });
    case Function::kMultiply: return combine<float>(in, out, [](float a, float b) { return a * b; });
    default: return combine<float>(in, out, [](float a, float b) { return a / b; });
  }
}

}  // namespace hexport
