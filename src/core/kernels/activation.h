#pragma once

#include <cstdint>

namespace hexport {

/// A function of each element. core/kernels/generic/math.h gives the errors.
struct Activation {
  /// The numbers are stored in bundles.
  enum class Function : uint8_t {
    kNone,
    kRelu,
    kGelu,
    kGeluTanh,
    kSilu,
    kSigmoid,
    kTanh,
    kExp,
    kHardSwish,
    kClip,
    kCount
  };
  Function function = Function::kNone;
  float low = 0, high = 0;  ///< For kClip.

  void fields(auto& visit) { visit("activation", function), visit("low", low), visit("high", high); }
};

const char* name_of(Activation::Function function);

}  // namespace hexport
