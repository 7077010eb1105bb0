#pragma once

// An op is a struct that holds its attributes and has:
//
//   kId, kName     its number in bundles, and its name in messages
//   kTraits        what else is true of it, if anything
//   fields(visit)  names each attribute once, for storing and printing. New ones go last
//   infer(in)      checks the attributes and the inputs' types, and gives the type of the one output
//   reference(...) computes that output plainly, for any inputs that `infer` accepted
//
// The compiler and the bundle verifier share `infer`, so it trusts nothing. `reference` is what constant folding runs
// and what every backend is tested against.

#include "core/base/view.h"

namespace hexport {

/// Stored in bundles, so a number is never reused. 64 to 127 are the CPU target's own steps.
enum class OpId : uint16_t {};

/// What passes may take for granted of an op. With none it is still compiled rightly, only perhaps less well.
enum OpTrait : uint8_t {
  kLight = 1,           ///< Its work is no more than a pass or two over its operands.
  kStaysInRange = 2,    ///< Its results keep to the range of its first operand, and take that one's encoding.
  kMovesValues = 4,     ///< It only puts elements in other places.
  kPicksAndOrders = 8,  ///< It does that to one operand, and repeats none of its elements.
  kStandard = 16,       ///< ONNX has an operator with its name, its inputs and its fields, all of which are integers.
  kChooses = 32,        ///< It gives indices, which the least change to its operands can turn into others.
  kRearranges = kLight | kStaysInRange | kMovesValues | kPicksAndOrders,
};

/// An op's inputs. One that is optional may be absent, or beyond the end. During `infer` only constants have data.
class Inputs {
 public:
  Inputs(Span<const View> views) : views_(views) {}

  size_t size() const { return views_.size(); }
  auto begin() const { return views_.begin(); }
  auto end() const { return views_.end(); }
  const View& operator[](size_t index) const { return index < size() ? views_[index] : kAbsent; }

  /// Whether the first `required` are present, and at most `optional` others follow.
  Status expect(size_t required, size_t optional = 0) const {
    HEXPORT_REQUIRE(size() <= required + optional, "too many inputs");
    for (size_t i = 0; i < required; ++i) HEXPORT_REQUIRE((*this)[i].present(), "an input is missing");
    return {};
  }

  Status expect_floats(size_t required, size_t optional = 0) const {
    HEXPORT_TRY(expect(required, optional));
    for (const View& view : views_) HEXPORT_REQUIRE(!view.present() || view.dtype == DType::kF32, "inputs must be f32");
    return {};
  }

 private:
  static constexpr View kAbsent{};
  Span<const View> views_;
};

/// The types that ops do arithmetic in. Others are only moved and cast.
constexpr bool is_computable(DType dtype) {
  return dtype == DType::kF32 || dtype == DType::kI32 || dtype == DType::kI64 || dtype == DType::kBool;
}

/// Calls `visit` with a value of a computable type's C++ type.
template <class Visit>
void with_computable(DType dtype, const Visit& visit) {
  switch (dtype) {
    case DType::kF32: return visit(float{});
    case DType::kI32: return visit(int32_t{});
    case DType::kI64: return visit(int64_t{});
    default: return visit(uint8_t{});
  }
}

/// Integers add, subtract and multiply as unsigned, which wraps where signed overflow would be undefined.
template <class T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;

constexpr bool is_axis_of(int64_t axis, const Type& type) { return axis >= 0 && axis < type.rank(); }

/// Whether an optional input is absent, or a vector of this length.
constexpr bool is_absent_or_vector(const Type& type, int64_t length) {
  return !type.present() || type.shape == Shape{length};
}

/// Whether there are `rank` values, each at least `least` and small enough to multiply by an extent.
constexpr bool are_extents(const Dims& values, int rank, int64_t least) {
  return values.rank() == rank &&
         std::all_of(values.begin(), values.end(), [=](int64_t x) { return x >= least && x <= kMaxExtent; });
}

}  // namespace hexport
