#pragma once

#include "core/ops/window.h"

namespace hexport {

/// The largest or the mean of each window of x [n, height, width, channels], channel by channel.
struct Pool {
  static constexpr OpId kId{27};
  static constexpr const char* kName = "Pool";

  /// kMean divides by the pixels inside the image; kMeanWithPadding by the kernel's size.
  enum class Function : uint8_t { kMax, kMean, kMeanWithPadding, kCount };
  Function function = Function::kMax;
  Dims kernel{1, 1};
  Window window;

  void fields(auto& visit) { visit("function", function), visit("kernel", kernel), window.fields(visit); }
  Result<Type> infer(Inputs in) const;
  void reference(Inputs in, MutableView out) const;
};

const char* name_of(Pool::Function function);

}  // namespace hexport
