#pragma once

#include "core/kernels/generic/vector.h"

namespace hexport::generic {

/// Rounds neighbouring vectors to bytes. What lies outside their range is clamped, and NaN becomes 0.
template <class S, class... Vectors>
void store_codes(std::byte* to, Vectors... values) {
  if constexpr (requires { S::store_codes(to, values...); }) {
    S::store_codes(to, values...);
  } else if constexpr (requires(Floats<S> one) { S::store_codes(to, one); }) {
    ((S::store_codes(to, values), to += S::kLanes), ...);
  } else {
    const auto store_one = [&](Floats<S> value) {
      const Floats<S> rounded = min<S>(max<S>(value, Floats<S>{}), splat<S>(UINT8_MAX)) + kRounder;
      S::store_low_bytes(to, __builtin_bit_cast(typename S::I, rounded));
      to += S::kLanes;
    };
    (store_one(values), ...);
  }
}

/// For a microcontroller, where a loop's own instructions would be a third of such light work.
template <class S, class Visit>
void for_each_value(const float* x, size_t count, const Visit& visit) {
  for (const float* end = x + count / 4 * 4; x != end; x += 4) visit(x[0]), visit(x[1]), visit(x[2]), visit(x[3]);
  for (size_t i = 0; i < count % 4; ++i) visit(x[i]);
}

/// Without vectors, comparing floats is slow and their bits will do. As signed numbers the greatest are those of the
/// highest value, and as unsigned ones those of the lowest. NaN and the infinities lie beyond all others.
template <class S>
Extremes find_extremes_by_bits(const float* x, size_t count) {
  constexpr uint32_t kSign = 0x8000'0000, kInfinite = 0x7F80'0000;
  int32_t high = 0;
  uint32_t low = kSign;
  for_each_value<S>(x, count, [&](const float& value) {
    high = max<S>(high, load<S, int32_t>(&value));
    low = max<S>(low, load<S, uint32_t>(&value));
  });
  return {low == kSign ? 0 : __builtin_bit_cast(float, low), __builtin_bit_cast(float, high),
          static_cast<uint32_t>(high) < kInfinite && low < (kSign | kInfinite)};
}

/// The order of the comparisons cannot matter, and the zeros that follow a row's end are in every range.
template <class S>
[[gnu::flatten]] Extremes find_extremes(const float* x, int64_t count) {
  if constexpr (S::kLanes == 1) return find_extremes_by_bits<S>(x, count);
  const auto least = [](Floats<S> a, Floats<S> b) { return min<S>(a, b); };
  const auto greatest = [](Floats<S> a, Floats<S> b) { return max<S>(a, b); };
  Floats<S> low{}, high{}, poison{};
  // Several are joined with each other first, so that a turn seldom waits for the one before.
  const auto include = [&](Floats<S> first, auto... others) {
    Floats<S> own_low = first, own_high = first, own_poison = first;
    ((own_low = least(own_low, others), own_high = greatest(own_high, others)), ...);
    ((own_poison = S::fma(others, Floats<S>{}, own_poison)), ...);
    low = least(own_low, low);
    high = greatest(own_high, high);
    poison = S::fma(own_poison, Floats<S>{}, poison);  // NaN unless all are finite.
  };
  for_each_four_places<S>(count, [&](auto... at) { include(at.read(x)...); });
  const float highest = fold<S>(poison == 0.0f ? high : splat<S>(kInfinity), greatest);
  return {fold<S>(low, least), highest, highest < kInfinity};
}

template <class S>
[[gnu::flatten]] void quantize(const float* x, int64_t count, RowScale scale, std::byte* codes) {
  const Floats<S> inverse = splat<S>(1 / scale.scale), zero = splat<S>(scale.zero);
  if constexpr (S::kLanes == 1)
    return for_each_value<S>(x, count, [&](float value) { store_codes<S>(codes++, S::fma(value, inverse, zero)); });
  for_each_four_places<S>(count, [inverse, zero, x, codes](auto first, auto... others) {
    const auto scaled = [&](auto at) { return S::fma(at.read(x), inverse, zero); };
    if (first.count == S::kLanes) return store_codes<S>(codes + first.offset, scaled(first), scaled(others)...);
    std::byte bytes[S::kLanes];
    store_codes<S>(bytes, scaled(first));
    __builtin_memcpy(codes + first.offset, bytes, first.count);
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
    for_each_four_places<S>(depth, [=](auto... at) {
      (at.write(y, (S::to_float(S::load_bytes(quantized + at.offset)) - range.zero) * range.scale), ...);
    });
  }
}

template <class S>
[[gnu::flatten]] void encode_bytes(const float* x, int64_t count, ByteEncoding encoding, std::byte* codes) {
  const auto fewest_steps = static_cast<float>((encoding.is_signed ? INT8_MIN : 0) - encoding.zero_point);
  const Floats<S> lowest = splat<S>(fewest_steps), highest = splat<S>(fewest_steps + UINT8_MAX);
  for_each_place<S>(count, [=](auto at) {
    const Floats<S> rounded = min<S>(max<S>(at.read(x) / encoding.scale, lowest), highest) + kRounder;
    std::byte bytes[S::kLanes];
    S::store_low_bytes(bytes, __builtin_bit_cast(typename S::I, rounded) + static_cast<uint32_t>(encoding.zero_point));
    __builtin_memcpy(codes + at.offset, bytes, at.count);
  });
}

template <class S>
[[gnu::flatten]] void decode_bytes(const std::byte* codes, int64_t count, ByteEncoding encoding, float* y) {
  const uint32_t sign = encoding.is_signed ? -INT8_MIN : 0;  // Flipping it adds as much, and leaves a code unsigned.
  const auto zero = static_cast<float>(encoding.zero_point + static_cast<int32_t>(sign));
  for_each_place<S>(count, [=](auto at) {
    std::byte bytes[S::kLanes]{};
    __builtin_memcpy(bytes, codes + at.offset, at.count);
    at.write(y, (S::to_float(S::load_bytes(bytes) ^ sign) - zero) * encoding.scale);
  });
}

}  // namespace hexport::generic
