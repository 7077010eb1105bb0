#pragma once

// Ops that move elements of any type without looking at them.

#include "core/ops/op.h"

namespace hexport {

/// One extent may be -1, for whatever is left: that is the one that shrinks when fewer rows are run.
struct Reshape {
  static constexpr OpId kId{3};
  static constexpr const char* kName = "Reshape";
  static constexpr int kTraits = kRearranges;

  Shape shape;

  void fields(auto& visit) { visit("shape", shape); }
  Result<Type> infer(Inputs in) const;
  void reference(Inputs in, MutableView out) const;
};

/// Axis i of the output is axis order[i] of the input.
struct Transpose {
  static constexpr OpId kId{4};
  static constexpr const char* kName = "Transpose";
  static constexpr int kTraits = kRearranges;

  Dims order;

  void fields(auto& visit) { visit("order", order); }
  Result<Type> infer(Inputs in) const;
  void reference(Inputs in, MutableView out) const;
};

/// Takes `count` entries of one axis: start, start + step...
struct Slice {
  static constexpr OpId kId{5};
  static constexpr const char* kName = "Slice";
  static constexpr int kTraits = kRearranges;

  int64_t axis = 0;
  int64_t start = 0;
  int64_t count = 0;
  int64_t step = 1;

  void fields(auto& visit) { visit("axis", axis), visit("start", start), visit("count", count), visit("step", step); }
  Result<Type> infer(Inputs in) const;
  void reference(Inputs in, MutableView out) const;
};

struct Concat {
  static constexpr OpId kId{6};
  static constexpr const char* kName = "Concat";
  static constexpr int kTraits = kLight | kMovesValues | kStandard;

  int64_t axis = 0;

  void fields(auto& visit) { visit("axis", axis); }
  Result<Type> infer(Inputs in) const;
  void reference(Inputs in, MutableView out) const;
};

/// Repeats its input up to a shape that it broadcasts to.
struct Broadcast {
  static constexpr OpId kId{23};
  static constexpr const char* kName = "Broadcast";
  static constexpr int kTraits = kLight | kMovesValues | kStaysInRange;

  Shape shape;

  void fields(auto& visit) { visit("shape", shape); }
  Result<Type> infer(Inputs in) const;
  void reference(Inputs in, MutableView out) const;
};

/// Surrounds its input with a constant, on each axis.
struct Pad {
  static constexpr OpId kId{24};
  static constexpr const char* kName = "Pad";
  static constexpr int kTraits = kLight | kStaysInRange;

  Dims before;
  Dims after;
  float value = 0;

  void fields(auto& visit) { visit("before", before), visit("after", after), visit("value", value); }
  Result<Type> infer(Inputs in) const;
  void reference(Inputs in, MutableView out) const;
};

}  // namespace hexport
