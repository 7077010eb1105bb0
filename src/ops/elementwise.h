#pragma once

#include "ops/op.h"

namespace hexport {

/// A function of each f32 element.
struct Unary {
  static constexpr OpId kId{1};
  static constexpr const char* kName = "Unary";

  enum class Function : uint8_t { kRelu, kGelu, kGeluTanh, kSilu, kSigmoid, kTanh, kExp, kCount };
  Function function = Function::kRelu;

  void fields(auto& visit) { visit("function", function); }
  Result<Type> infer(Inputs in) const;
  void reference(Inputs in, MutableView out) const;

  double operator()(double x) const;
};

/// A function of two f32 tensors, which broadcast as in NumPy.
struct Binary {
  static constexpr OpId kId{2};
  static constexpr const char* kName = "Binary";

  enum class Function : uint8_t { kAdd, kSubtract, kMultiply, kDivide, kCount };
  Function function = Function::kAdd;

  void fields(auto& visit) { visit("function", function); }
  Result<Type> infer(Inputs in) const;
  void reference(Inputs in, MutableView out) const;
};

const char* name_of(Unary::Function function);
const char* name_of(Binary::Function function);

}  // namespace hexport
