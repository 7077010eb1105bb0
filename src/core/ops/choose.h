#pragma once

// Ops that choose among the entries of the last axis, and give their indices as i32. Where there can be fewer than the
// result has room for, the rest are -1.

#include "core/ops/op.h"

namespace hexport {

/// The k largest or smallest entries of an f32, i32, i64 or bool tensor, the most extreme first. Of equal entries the
/// earlier comes first, and NaN is larger than any number.
struct TopK {
  static constexpr OpId kId{28};
  static constexpr const char* kName = "TopK";
  static constexpr int kTraits = kLight | kChooses;

  int64_t k = 1;
  bool largest = true;

  void fields(auto& visit) { visit("k", k), visit("largest", largest); }
  Result<Type> infer(Inputs in) const;
  void reference(Inputs in, MutableView out) const;
};

/// The entries of a bool vector that are true, in order.
struct FindTrue {
  static constexpr OpId kId{29};
  static constexpr const char* kName = "FindTrue";
  static constexpr int kTraits = kLight | kChooses;

  void fields(auto& /*visit*/) {}
  Result<Type> infer(Inputs in) const;
  void reference(Inputs in, MutableView out) const;
};

/// Non-maximum suppression. It takes boxes [batch, n, 4] as two opposite corners, scores [batch, classes, n], the
/// overlap (intersection over union) above which a box is dropped for a better one, and the score that a box must
/// exceed. For each class it keeps up to `most` boxes, the best first, in a result of the scores' shape.
struct Suppress {
  static constexpr OpId kId{30};
  static constexpr const char* kName = "Suppress";
  static constexpr int kTraits = kLight | kChooses;

  int64_t most = 0;

  void fields(auto& visit) { visit("most", most); }
  Result<Type> infer(Inputs in) const;
  void reference(Inputs in, MutableView out) const;
};

}  // namespace hexport
