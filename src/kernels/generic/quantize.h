#pragma once

#include "kernels/generic/vector.h"

namespace hexport::generic {

/// The order of the comparisons cannot matter, and the zeros that follow a row's end are in every range.
template <class S>
[[gnu::flatten]] Extremes find_extremes(const float* x, int64_t count) {
  Floats<S> low{}, high{}, poison{};
  const auto include = [&](Floats<S> a, Floats<S> b) {
    low = min<S>(min<S>(a, b), low);
    high = max<S>(max<S>(a, b), high);
    poison += S::fma(a, Floats<S>{}, b * 0.0f);  // NaN unless both are finite.
  };
  // In pairs, so that a comparison seldom waits for the one before.
  for (; count >= 2 * S::kLanes; count -= 2 * S::kLanes, x += 2 * S::kLanes)
    include(load<S>(x), load<S>(x + S::kLanes));
  for_each_place<S>(count, [&](auto at) { include(at.read(x), Floats<S>{}); });
  return {fold<S>(low, [](Floats<S> a, Floats<S> b) { return min<S>(a, b); }),
          fold<S>(high, [](Floats<S> a, Floats<S> b) { return max<S>(a, b); }),
          fold<S>(poison, [](Floats<S> a, Floats<S> b) { return a + b; }) == 0};
}

template <class S>
[[gnu::flatten]] void quantize(const float* x, int64_t count, RowScale scale, std::byte* codes) {
  const Floats<S> inverse = splat<S>(1 / scale.scale), zero = splat<S>(kRounder + scale.zero);
  for_each_place<S>(count, [=](auto at) {
    const Floats<S> code =
        min<S>(max<S>(S::fma(at.read(x), inverse, zero), splat<S>(kRounder)), splat<S>(kRounder + UINT8_MAX));
    std::byte bytes[S::kLanes];
    S::store_low_bytes(bytes, __builtin_bit_cast(typename S::I, code));
    __builtin_memcpy(codes + at.offset, bytes, at.count);
  });
}

template <class S>
[[gnu::flatten]] void quantize_row(const float* x, int64_t depth, std::byte* row) {
  const RowScale scale = scale_for(find_extremes<S>(x, depth));
  quantize<S>(x, depth, scale, row);
  const int64_t end = padded_depth(depth);
  for (int64_t i = depth; i < end; ++i) row[i] = std::byte{0};
  store<S>(row + end, scale);
}

}  // namespace hexport::generic
