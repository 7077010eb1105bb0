#pragma once

// Attention with a running softmax, a block of keys at a time. It works on transposes, with a query in each lane:
// keys and values are then the left sides of the two products, read where they lie, and no sum crosses lanes.

#include "core/kernels/generic/rows.h"
#include "core/kernels/generic/tile.h"
#include "core/kernels/generic/transpose.h"

namespace hexport::generic {

template <class S>
class RunningAttention {
 public:
  explicit RunningAttention(const AttentionBlock& block) : b_(block), panels_(panels_for<S>(block.queries.rows)) {
    pack<S>(b_.queries, b_.packed_queries);
    combine<S>(Arithmetic::kMultiply, {b_.packed_queries}, {&b_.scale, true}, b_.packed_queries,
               lanes() * b_.queries.columns);
    __builtin_memset(b_.sums, 0, lanes() * b_.values.columns * sizeof(float));
    // Finite, so that a score of minus infinity is always infinitely far below it.
    for (float& largest : largest_) largest = -__FLT_MAX__;
  }

  void add_keys(int64_t first, int64_t count) {
    score(first, count);
    if (b_.mask.data != nullptr) add_mask(first, count);
    hide_later_keys(first, count);
    hide_expired_keys(first, count);
    for (int64_t lane = 0; lane < b_.queries.rows; lane += S::kLanes) weigh(lane, count);
    add_values(first, count);
  }

  void write() {
    for (int64_t lane = 0; lane < b_.queries.rows; lane += S::kLanes) {
      const Floats<S> total = load<S>(totals_ + lane);
      scale_sums(lane, total == 0.0f ? total : 1.0f / total);
    }
    for (int64_t query = 0; query < b_.queries.rows; query += kPanelColumns) {
      const int64_t queries = min<S>(b_.queries.rows - query, kPanelColumns);
      transpose<S>({lane_of(b_.sums, b_.values.columns, query), b_.values.columns, queries, kPanelColumns, 1},
                   b_.out + query * b_.out_stride, b_.out_stride);
    }
  }

 private:
  int64_t lanes() const { return panels_ * kPanelColumns; }

  /// Where a lane begins, in panels of so many lines.
  static float* lane_of(float* panels, int64_t lines, int64_t lane) {
    return panels + lane / kPanelColumns * kPanelColumns * lines + lane % kPanelColumns;
  }

  /// sums = left x panels, or sums += that.
  void multiply(const Matrix& left, const float* panels, float* sums, bool resume) const {
    Tiles tiles{.left = reinterpret_cast<const std::byte*>(left.data),
                .row_stride = left.row_stride * kWordBytes,
                .word_stride = left.column_stride * kWordBytes,
                .panels = reinterpret_cast<const std::byte*>(panels),
                .panel_stride = left.columns * kLineBytes,
                .words = left.columns,
                .sums = sums,
                .sums_stride = left.rows * kPanelColumns,
                .resume = resume,
                .ahead = reinterpret_cast<const std::byte*>(panels)};
    multiply_tiles<S, FloatWords<S>>(tiles, 0, left.rows, b_.queries.rows);
  }

  void score(int64_t first, int64_t count) const {
    const Matrix& k = b_.keys;
    multiply({k.data + first * k.row_stride, count, k.columns, k.row_stride, 1}, b_.packed_queries, b_.scores, false);
  }

  void add_mask(int64_t first, int64_t count) const {
    Matrix mask = b_.mask;
    mask.data += first * mask.column_stride;
    mask.columns = count;
    pack<S>(mask, b_.packed_mask);
    combine<S>(Arithmetic::kAdd, {b_.scores}, {b_.packed_mask}, b_.scores, lanes() * count);
  }

  void hide_later_keys(int64_t first, int64_t count) const {
    for (int64_t key = max<S>(first, b_.visible); key < first + count; ++key) {
      for (int64_t query = 0; query < b_.queries.rows && b_.visible + query <= key; ++query) {
        lane_of(b_.scores, count, query)[(key - first) * kPanelColumns] = -kInfinity;
      }
    }
  }

  void hide_expired_keys(int64_t first, int64_t count) const {
    for (int64_t key = first; key < min<S>(first + count, b_.expired + b_.queries.rows - 1); ++key) {
      for (int64_t query = max<S>(key + 1 - b_.expired, int64_t{0}); query < b_.queries.rows; ++query)
        lane_of(b_.scores, count, query)[(key - first) * kPanelColumns] = -kInfinity;
    }
  }

  /// Turns one vector of queries' scores into weights relative to the largest so far, and rescales the past to match.
  [[gnu::flatten]] void weigh(int64_t lane, int64_t count) {
    float* const scores = lane_of(b_.scores, count, lane);
    const auto score_of = [=](int64_t key) { return load<S>(scores + key * kPanelColumns); };
    const Floats<S> before = load<S>(largest_ + lane);
    Floats<S> front = before, back = before;  // From both ends, so that neither waits for the other.
    for (int64_t key = 0; 2 * key < count; ++key) {
      front = max<S>(score_of(key), front);
      back = max<S>(score_of(count - 1 - key), back);
    }
    const Floats<S> largest = max<S>(front, back), shrink = exp_of_gap<S>(before - largest);
    Floats<S> total{};
    for (int64_t key = 0; key < count; ++key) {
      const Floats<S> weight = exp_of_gap<S>(score_of(key) - largest);
      store<S>(scores + key * kPanelColumns, weight);
      total += weight;
    }
    store<S>(largest_ + lane, largest);
    store<S>(totals_ + lane, S::fma(load<S>(totals_ + lane), shrink, total));
    scale_sums(lane, shrink);
  }

  void scale_sums(int64_t lane, Floats<S> factor) const {
    float* sums = lane_of(b_.sums, b_.values.columns, lane);
    for (const float* end = sums + b_.values.columns * kPanelColumns; sums != end; sums += kPanelColumns) {
      store<S>(sums, load<S>(sums) * factor);
    }
  }

  void add_values(int64_t first, int64_t count) const {
    const Matrix& v = b_.values;
    multiply({v.data + first * v.row_stride, v.columns, count, 1, v.row_stride}, b_.scores, b_.sums, true);
  }

  const AttentionBlock b_;
  const int64_t panels_;
  float largest_[kBlockColumns];
  float totals_[kBlockColumns] = {};
};

template <class S>
void attend(const AttentionBlock& block) {
  RunningAttention<S> attention(block);
  const int64_t keys = min<S>(block.keys.rows, block.visible + block.queries.rows - 1);
  for (int64_t first = max<S>(block.expired, int64_t{0}) / kBlockKeys * kBlockKeys; first < keys; first += kBlockKeys)
    attention.add_keys(first, min<S>(keys - first, kBlockKeys));
  attention.write();
}

}  // namespace hexport::generic
