#pragma once

#include "core/ops/op.h"

namespace hexport {

/// A state [batch, capacity, channels] with rows [batch, n, channels] written into it, from the row that an i32 scalar
/// gives. Rows that fall outside are dropped. The executor does this in place, so the state keeps them for later runs.
struct Store {
  static constexpr OpId kId{14};
  static constexpr const char* kName = "Store";

  void fields(auto& /*visit*/) {}
  Result<Type> infer(Inputs in) const;
  void reference(Inputs in, MutableView out) const;
};

}  // namespace hexport
