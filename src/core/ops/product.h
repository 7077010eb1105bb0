#pragma once

#include "core/ops/op.h"

namespace hexport {

/// x [..., in] times the transpose of weights [out, in], plus an optional bias [out].
struct Linear {
  static constexpr OpId kId{7};
  static constexpr const char* kName = "Linear";

  void fields(auto& /*visit*/) {}
  Result<Type> infer(Inputs in) const;
  void reference(Inputs in, MutableView out) const;
};

/// a [..., m, k] times b [..., k, n], or [..., n, k] if `transposed`. The leading axes broadcast.
struct MatMul {
  static constexpr OpId kId{8};
  static constexpr const char* kName = "MatMul";

  bool transposed = false;

  void fields(auto& visit) { visit("transposed", transposed); }
  Result<Type> infer(Inputs in) const;
  void reference(Inputs in, MutableView out) const;
};

}  // namespace hexport
