#pragma once

#include "core/ops/op.h"

namespace hexport {

/// A function of each f32 element.
struct Unary {
  static constexpr OpId kId{1};
  static constexpr const char* kName = "Unary";
  static constexpr int kTraits = kLight;

  // clang-format off
  enum class Function : uint8_t {
    kRelu, kGelu, kGeluTanh, kSilu, kSigmoid, kTanh, kExp, kHardSwish, kSoftplus, kErf, kLog, kSqrt, kAbs, kSign, kFloor,
    kCeil, kRound, kSin, kCos, kTan, kAsin, kAcos, kAtan, kSinh, kCosh, kAsinh, kAcosh, kAtanh, kCount
  };
  // clang-format on
  Function function = Function::kRelu;

  void fields(auto& visit) { visit("function", function); }
  Result<Type> infer(Inputs in) const;
  void reference(Inputs in, MutableView out) const;

  double operator()(double x) const;
};

/// A function of two tensors of one type (f32, i32, i64 or bool), which broadcast as in NumPy. Comparisons give bool.
/// Integers wrap; their division truncates, and by zero gives zero. A remainder has the sign of the dividend.
struct Binary {
  static constexpr OpId kId{2};
  static constexpr const char* kName = "Binary";
  static constexpr int kTraits = kLight;

  // clang-format off
  enum class Function : uint8_t {
    kAdd, kSubtract, kMultiply, kDivide, kRemainder, kPower, kMin, kMax, kEqual, kLess, kLessOrEqual, kCount
  };
  // clang-format on
  Function function = Function::kAdd;

  void fields(auto& visit) { visit("function", function); }
  Result<Type> infer(Inputs in) const;
  void reference(Inputs in, MutableView out) const;
};

/// x where that is positive, and otherwise x times the slope of its channel, which is the last axis.
struct PRelu {
  static constexpr OpId kId{37};
  static constexpr const char* kName = "PRelu";
  static constexpr int kTraits = kLight | kStandard;

  void fields(auto& /*visit*/) {}
  Result<Type> infer(Inputs in) const;
  void reference(Inputs in, MutableView out) const;
};

/// Limits each f32 element to [low, high].
struct Clip {
  static constexpr OpId kId{21};
  static constexpr const char* kName = "Clip";
  static constexpr int kTraits = kLight;

  float low = 0;
  float high = 0;

  void fields(auto& visit) { visit("low", low), visit("high", high); }
  Result<Type> infer(Inputs in) const;
  void reference(Inputs in, MutableView out) const;
};

/// condition ? a : b, for a bool condition and two tensors of any one type. All three broadcast.
struct Select {
  static constexpr OpId kId{22};
  static constexpr const char* kName = "Select";
  static constexpr int kTraits = kLight;

  void fields(auto& /*visit*/) {}
  Result<Type> infer(Inputs in) const;
  void reference(Inputs in, MutableView out) const;
};

const char* name_of(Unary::Function function);
const char* name_of(Binary::Function function);

}  // namespace hexport
