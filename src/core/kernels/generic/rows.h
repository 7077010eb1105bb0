#pragma once

// Kernels that make one row from another.

#include "core/kernels/generic/math.h"

namespace hexport::generic {

template <class S>
[[gnu::flatten]] void activate(Activation activation, const float* x, float* y, int64_t count) {
  with_activation<S>(activation, [=](auto function) {
    for_each_place<S>(count, [=](auto at) { at.write(y, function(at.read(x))); });
  });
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
    case Arithmetic::kMin: return apply([](auto p, auto q) { return min<S>(q, p); });
    case Arithmetic::kMax: return apply([](auto p, auto q) { return max<S>(q, p); });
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

}  // namespace hexport::generic
