#pragma once

// Kernels that make one row from another.

#include "kernels/generic/math.h"

namespace hexport::generic {

template <class S, auto Function>
[[gnu::flatten]] void map(const float* x, float* y, int64_t count) {
  for_each_place<S>(count, [=](auto at) { at.write(y, Function(at.read(x))); });
}

template <class S>
void activate(Activation activation, const float* x, float* y, int64_t count) {
  switch (activation) {
    case Activation::kRelu: return map<S, relu<S>>(x, y, count);
    case Activation::kGelu: return map<S, gelu<S>>(x, y, count);
    case Activation::kGeluTanh: return map<S, gelu_tanh<S>>(x, y, count);
    case Activation::kSilu: return map<S, silu<S>>(x, y, count);
    case Activation::kSigmoid: return map<S, sigmoid<S>>(x, y, count);
    case Activation::kTanh: return map<S, tanh<S>>(x, y, count);
    case Activation::kExp: return map<S, exp<S>>(x, y, count);
    default: __builtin_memmove(y, x, count * sizeof(float));
  }
}

template <class S>
[[gnu::flatten]] void combine(Arithmetic arithmetic, Operand a, Operand b, float* y, int64_t count) {
  const auto apply = [=](auto function) {
    for_each_place<S>(count, [=](auto at) { at.write(y, function(at.read(a), at.read(b))); });
  };
  switch (arithmetic) {
    case Arithmetic::kAdd: return apply([](auto p, auto q) { return p + q; });
    case Arithmetic::kSubtract: return apply([](auto p, auto q) { return p - q; });
    case Arithmetic::kMultiply: return apply([](auto p, auto q) { return p * q; });
    case Arithmetic::kDivide: return apply([](auto p, auto q) { return p / q; });
  }
}

template <class S>
[[gnu::flatten]] void normalize(const float* x, const float* gain, const float* bias, float epsilon, bool center,
                                float* y, int64_t count) {
  const auto length = static_cast<float>(count);
  const float mean = center ? sum_of<S>(count, [=](auto at) { return at.read(x); }) / length : 0;
  const float squares = sum_of<S>(count, [=](auto at) {
    const Floats<S> gap = at.read(x) - mean;
    return gap * gap;
  });
  const float inverse = 1 / __builtin_sqrtf(squares / length + epsilon);
  for_each_place<S>(count, [=](auto at) {
    Floats<S> value = (at.read(x) - mean) * inverse;
    if (gain != nullptr) value *= at.read(gain);
    if (bias != nullptr) value += at.read(bias);
    at.write(y, value);
  });
}

template <class S>
[[gnu::flatten]] void softmax(const float* x, float scale, float* y, int64_t count) {
  const float largest = largest_of<S>(x, count, -kInfinity);
  const float total = sum_of<S>(count, [=](auto at) {
    const Floats<S> weight = exp_of_gap<S>((at.read(x) - largest) * scale);
    at.write(y, weight);
    return weight;
  });
  const float inverse = 1 / total;
  for_each_place<S>(count, [=](auto at) { at.write(y, at.read(y) * inverse); });
}

template <class S>
[[gnu::flatten]] void rotate(const float* x, const float* cos, const float* sin, int64_t depth, float* y,
                             int64_t count) {
  const int64_t half = depth / 2;
  for (int64_t head = 0; head < count; head += depth) {
    for_each_place<S>(half, [=](auto at) {
      const Floats<S> first = at.read(x + head), second = at.read(x + head + half);
      at.write(y + head, first * at.read(cos) - second * at.read(sin));
      at.write(y + head + half, second * at.read(cos + half) + first * at.read(sin + half));
    });
  }
}

template <class S>
[[gnu::flatten]] void quantize_row(const float* x, int64_t depth, std::byte* row) {
  RowScale range = row_scale_for(smallest_of<S>(x, depth, 0), largest_of<S>(x, depth, 0));
  const Floats<S> inverse = splat<S>(1 / range.scale), zero = splat<S>(kRounder + range.zero);
  range.scale += sum_of<S>(depth, [&](auto at) {
    const Floats<S> value = at.read(x);
    const Floats<S> code = min<S>(max<S>(S::fma(value, inverse, zero), splat<S>(kRounder)), splat<S>(kRounder + 255));
    std::byte codes[S::kLanes];
    S::store_low_bytes(codes, __builtin_bit_cast(typename S::I, code));
    __builtin_memcpy(row + at.offset, codes, at.count);
    return value * 0.0f;  // NaN unless the value is finite.
  });
  const int64_t end = padded_depth(depth);
  for (int64_t i = depth; i < end; ++i) row[i] = std::byte{0};
  store<S>(row + end, range);
}

}  // namespace hexport::generic
