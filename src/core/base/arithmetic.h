#pragma once

#include <cstdint>
#include <type_traits>

namespace hexport {

template <class T>
constexpr T ceil_div(T value, std::type_identity_t<T> divisor) {
  return (value + divisor - 1) / divisor;
}

template <class T>
constexpr T round_up(T value, std::type_identity_t<T> multiple) {
  return ceil_div(value, multiple) * multiple;
}

/// Whether [offset, offset + size) lies within [0, limit), for any operands: the sum is never formed.
constexpr bool fits_within(uint64_t offset, uint64_t size, uint64_t limit) {
  return offset <= limit && size <= limit - offset;
}

/// The product of two non-negative numbers, or the largest int64_t if it would overflow.
constexpr int64_t saturating_multiply(int64_t a, int64_t b) {
  int64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? INT64_MAX : product;
}

/// Rounds to the nearest integer, ties to even, for magnitudes up to 2^22. Floats near 1.5 * 2^23 are one apart, so the
/// sum does the rounding: unlike nearbyint, this needs no library call on any CPU.
constexpr float round_to_even(float value) { return (value + 0x1.8p23f) - 0x1.8p23f; }

}  // namespace hexport
