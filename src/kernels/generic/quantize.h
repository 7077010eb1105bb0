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
    poison = S::fma(a, Floats<S>{}, S::fma(b, Floats<S>{}, poison));  // NaN unless all are finite.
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
  // Floats near kRounder are in the order of their bits, which are cheaper to clamp.
  using Bits = typename S::I;
  const Bits least = __builtin_bit_cast(Bits, splat<S>(kRounder));
  for_each_place<S>(count, [inverse, zero, least, x, codes](auto at) {
    const Bits rounded = __builtin_bit_cast(Bits, S::fma(at.read(x), inverse, zero));
    const Bits code = min<S>(max<S>(rounded, least), least + UINT8_MAX);
    if (at.count == S::kLanes) return S::store_low_bytes(codes + at.offset, code);
    std::byte bytes[S::kLanes];
    S::store_low_bytes(bytes, code);
    __builtin_memcpy(codes + at.offset, bytes, at.count);
  });
}

template <class S>
[[gnu::flatten]] void quantize_rows(const float* x, int64_t rows, int64_t depth, std::byte* quantized) {
  constexpr int64_t kAtOnce = 4;  // Finding a scale is a long chain of folds and divisions, and so several overlap.
  const int64_t codes = padded_depth(depth);
  for (; rows > 0; rows -= kAtOnce) {
    const int64_t count = min<S>(rows, kAtOnce);
    Extremes extremes[kAtOnce];
    RowScale scales[kAtOnce];
    for (int64_t i = 0; i < count; ++i) extremes[i] = find_extremes<S>(x + i * depth, depth);
    for (int64_t i = 0; i < count; ++i) scales[i] = scale_for(extremes[i]);
    for (int64_t i = 0; i < count; ++i, x += depth, quantized += codes + sizeof(RowScale)) {
      quantize<S>(x, depth, scales[i], quantized);
      for (int64_t k = depth; k < codes; ++k) quantized[k] = std::byte{0};
      store<S>(quantized + codes, scales[i]);
    }
  }
}

template <class S>
[[gnu::flatten]] void dequantize_rows(const std::byte* quantized, int64_t rows, int64_t depth, float* y) {
  const int64_t codes = padded_depth(depth);
  for (; rows > 0; --rows, y += depth, quantized += codes + sizeof(RowScale)) {
    const auto range = load<S, RowScale>(quantized + codes);
    // The padding and the scale follow the codes, so the last vector's bytes are all within the row.
    static_assert(S::kLanes <= kInt8DepthMultiple + sizeof(RowScale));
    for_each_place<S>(depth, [=](auto at) {
      at.write(y, (S::to_float(S::load_bytes(quantized + at.offset)) - range.zero) * range.scale);
    });
  }
}

}  // namespace hexport::generic
