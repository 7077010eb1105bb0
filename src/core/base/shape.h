#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>

#include "core/base/arithmetic.h"
#include "core/base/span.h"

namespace hexport {

inline constexpr int kMaxRank = 8;

/// One number for each axis: a shape, a permutation, strides, an index. Whoever reads a rank from a file checks it
/// against kMaxRank; growing past that here is a bug, and traps.
class Dims {
 public:
  constexpr Dims() = default;
  constexpr Dims(std::initializer_list<int64_t> values) : Dims(Span<const int64_t>(values)) {}
  constexpr explicit Dims(Span<const int64_t> values) {
    for (const int64_t value : values) push_back(value);
  }

  static constexpr Dims filled(int rank, int64_t value) {
    Dims dims;
    while (dims.rank() < rank) dims.push_back(value);
    return dims;
  }

  /// 0, 1, 2...: the permutation that changes nothing.
  static constexpr Dims iota(int rank) {
    Dims dims;
    while (dims.rank() < rank) dims.push_back(dims.rank());
    return dims;
  }

  constexpr int rank() const { return rank_; }
  constexpr const int64_t* begin() const { return values_; }
  constexpr const int64_t* end() const { return values_ + rank_; }

  /// A negative axis counts from the end.
  constexpr int64_t operator[](int64_t axis) const { return values_[axis < 0 ? axis + rank_ : axis]; }
  constexpr int64_t& operator[](int64_t axis) { return values_[axis < 0 ? axis + rank_ : axis]; }

  constexpr void push_back(int64_t value) {
    if (rank_ == kMaxRank) __builtin_trap();
    values_[rank_++] = value;
  }

  constexpr Dims with(int64_t axis, int64_t value) const {
    Dims copy = *this;
    copy[axis] = value;
    return copy;
  }

  /// Axes [first, last).
  constexpr Dims part(int64_t first, int64_t last) const { return Dims(std::span(values_ + first, values_ + last)); }

  /// The product of all axes.
  constexpr int64_t count() const {
    int64_t product = 1;
    for (const int64_t value : *this) product = saturating_multiply(product, value);
    return product;
  }
  constexpr int64_t count_before(int64_t axis) const { return part(0, axis).count(); }
  constexpr int64_t count_after(int64_t axis) const { return part(axis + 1, rank_).count(); }

  /// The product of all axes but the last.
  constexpr int64_t rows() const { return count_before(rank_ - 1); }

  /// The distance, in elements, between neighbours along each axis of a dense row-major tensor.
  constexpr Dims strides() const {
    Dims strides = filled(rank_, 1);
    for (int axis = rank_ - 1; axis > 0; --axis) strides[axis - 1] = strides[axis] * values_[axis];
    return strides;
  }

  friend constexpr bool operator==(const Dims& a, const Dims& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }

  /// Concatenation.
  friend constexpr Dims operator+(Dims a, const Dims& b) {
    for (const int64_t value : b) a.push_back(value);
    return a;
  }

 private:
  int64_t values_[kMaxRank] = {};
  int rank_ = 0;
};

using Shape = Dims;

}  // namespace hexport
