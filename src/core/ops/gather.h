#pragma once

#include "core/ops/op.h"

namespace hexport {

/// Picks entries of one axis of a table of any type, by i32 or i64 indices, whose shape replaces that axis.
/// A negative index counts from the end. One that is out of range picks zeros, and never reads outside the table.
struct Gather {
  static constexpr OpId kId{25};
  static constexpr const char* kName = "Gather";

  int64_t axis = 0;

  void fields(auto& visit) { visit("axis", axis); }
  Result<Type> infer(Inputs in) const;
  void reference(Inputs in, MutableView out) const;
};

}  // namespace hexport
