#pragma once

// Ops that read or write where other tensors say. Gather, the plainest, has a header of its own.

#include "core/ops/op.h"

namespace hexport {

/// Picks an entry of one axis for each i32 or i64 index. The indices have the table's shape but for that axis, and are
/// read as Gather's are.
struct GatherElements {
  static constexpr OpId kId{31};
  static constexpr const char* kName = "GatherElements";
  static constexpr int kTraits = kStaysInRange | kStandard;

  int64_t axis = 0;

  void fields(auto& visit) { visit("axis", axis); }
  Result<Type> infer(Inputs in) const;
  void reference(Inputs in, MutableView out) const;
};

/// A copy of a table [rows, width] into which updates [n, width] are written, in order, at the rows that i64 indices
/// [n] name. An index that is negative or too large writes nothing.
struct Scatter {
  static constexpr OpId kId{32};
  static constexpr const char* kName = "Scatter";
  static constexpr int kTraits = kLight;

  enum class Function : uint8_t { kReplace, kAdd, kMultiply, kMax, kMin, kCount };
  Function function = Function::kReplace;

  void fields(auto& visit) { visit("function", function); }
  Result<Type> infer(Inputs in) const;
  void reference(Inputs in, MutableView out) const;
};

const char* name_of(Scatter::Function function);

/// An output whose shape depends on the data. The first input has room for the largest, and the second, i64 [rank], is
/// the shape of the corner of it that counts. The result has those elements in a row, and zeros after them.
struct Shorten {
  static constexpr OpId kId{33};
  static constexpr const char* kName = "Shorten";
  static constexpr int kTraits = kLight;

  void fields(auto& /*visit*/) {}
  Result<Type> infer(Inputs in) const;
  void reference(Inputs in, MutableView out) const;

  /// The part of a result that counts, given the second input.
  static View counted(View result, const View& shape);
};

}  // namespace hexport
