#pragma once

#include "core/steps/step.h"

namespace hexport {

/// Picks rows of weights [columns, depth] out of their panels, so that a head and an embedding can be one table. It
/// takes i32 indices [...], and then the panels and scales of a PackedLinear, and gives f32 [..., depth]. An index that
/// is out of range picks zeros.
struct PackedGather {
  static constexpr OpId kId{71};
  static constexpr const char* kName = "PackedGather";

  int64_t columns = 1;
  int64_t depth = 1;

  void fields(auto& visit) { visit("columns", columns), visit("depth", depth); }
  Result<Type> infer(Inputs in) const;
  void reference(Inputs in, MutableView out) const;
};

}  // namespace hexport
