#pragma once

// Attention for one token, with a key or a channel in each lane. It rounds exactly as RunningAttention does, so a
// decoder's logits do not depend on how many tokens it was fed at a time.

#include "core/kernels/generic/product.h"
#include "core/kernels/generic/rows.h"
#include "core/kernels/generic/transpose.h"

namespace hexport::generic {

template <class S>
class TokenAttender {
 public:
  explicit TokenAttender(const TokenAttention& token) : t_(token) {
    combine<S>(Arithmetic::kMultiply, {t_.queries}, {&t_.scale, true}, t_.scaled_queries, t_.heads * t_.keys.columns);
    __builtin_memset(t_.out, 0, t_.heads * t_.values.columns * sizeof(float));
    for (int64_t head = 0; head < t_.heads; ++head) {
      t_.largest[head] = -__FLT_MAX__;
      t_.totals[head] = 0;
    }
  }

  void add_keys(int64_t first, int64_t count) const {
    score(first, count);
    for (int64_t head = 0; head < t_.heads; ++head) {
      for (int64_t key = 0; key < min<S>(t_.expired - first, count); ++key)
        t_.scores[head * kBlockKeys + key] = -kInfinity;
      add_values(head, first, count);
    }
  }

  void normalize() const {
    for (int64_t head = 0; head < t_.heads; ++head) {
      const float total = t_.totals[head], inverse = total == 0 ? total : 1 / total;
      combine<S>(Arithmetic::kMultiply, {sums_of(head)}, {&inverse, true}, sums_of(head), t_.values.columns);
    }
  }

 private:
  float* sums_of(int64_t head) const { return t_.out + head * t_.values.columns; }

  /// A head's part of each row is too short for the hardware to foresee the next.
  [[gnu::always_inline]] static void prefetch(const Matrix& matrix, int64_t first, int64_t count) {
    for (int64_t row = first; row < min<S>(first + count, matrix.rows); ++row) {
      for (int64_t column = 0; column < matrix.columns; column += kPanelColumns)
        __builtin_prefetch(matrix.data + row * matrix.row_stride + column, 0, kSecondLevel);
    }
  }

  void score(int64_t first, int64_t count) const {
    const Matrix& k = t_.keys;
    for (int64_t key = 0; key < count; key += kPanelColumns) {
      prefetch(k, first + key + kPanelColumns, kPanelColumns);
      pack<S>({k.data + (first + key) * k.row_stride, min<S>(count - key, kPanelColumns), k.columns, k.row_stride, 1},
              t_.packed_keys + key * k.columns);
      prefetch(t_.values, first + key, kPanelColumns);
    }
    multiply_blocks<S, FloatWords<S>>({.rows = t_.heads,
                                       .columns = count,
                                       .words = k.columns,
                                       .left = reinterpret_cast<const std::byte*>(t_.scaled_queries),
                                       .left_stride_bytes = k.columns * kWordBytes,
                                       .panels = reinterpret_cast<const std::byte*>(t_.packed_keys),
                                       .out = t_.scores,
                                       .out_stride = kBlockKeys,
                                       .out_is_cached = true},
                                      k.columns * kLineBytes);
  }

  [[gnu::flatten]] void add_values(int64_t head, int64_t first, int64_t count) const {
    float *const weights = t_.scores + head * kBlockKeys, *const sums = sums_of(head);
    const float before = t_.largest[head], largest = t_.largest[head] = largest_of<S>(weights, count, before);
    const Floats<S> shrink = exp_of_gap<S>(splat<S>(before - largest));
    for_each_place<S>(count, [=](auto at) { at.write(weights, exp_of_gap<S>(at.read(weights) - largest)); });
    float total = 0;
    for (int64_t key = 0; key < count; ++key) total += weights[key];
    t_.totals[head] = __builtin_fmaf(t_.totals[head], load<S, float>(&shrink), total);

    const Matrix v = t_.values;
    for_each_four_places<S>(v.columns, [=](auto... at) {
      const auto add_to = [=](auto... sum) {
        for (int64_t key = 0; key < count; ++key)
          ((sum = S::fma(at.read(v.data + (first + key) * v.row_stride), splat<S>(weights[key]), sum)), ...);
        (at.write(sums, sum), ...);
      };
      add_to(at.read(sums) * shrink...);
    });
  }

  const TokenAttention t_;
};

template <class S>
void attend_token(const TokenAttention& token) {
  const TokenAttender<S> attender(token);
  for (int64_t first = max<S>(token.expired, int64_t{0}) / kBlockKeys * kBlockKeys; first < token.keys.rows;
       first += kBlockKeys)
    attender.add_keys(first, min<S>(token.keys.rows - first, kBlockKeys));
  attender.normalize();
}

}  // namespace hexport::generic
