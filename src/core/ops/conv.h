#pragma once

#include "core/ops/window.h"

namespace hexport {

/// Convolves x [n, height, width, channels] with weights [out, height, width, channels / groups], and adds an optional
/// bias [out]. In this layout each output pixel is a Linear of the pixels under the kernel.
struct Conv {
  static constexpr OpId kId{9};
  static constexpr const char* kName = "Conv";

  Window window;
  int64_t groups = 1;

  void fields(auto& visit) { window.fields(visit), visit("groups", groups); }
  Result<Type> infer(Inputs in) const;
  void reference(Inputs in, MutableView out) const;
};

}  // namespace hexport
