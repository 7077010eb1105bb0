#include "core/steps/packed_head.h"

#include <cmath>

namespace hexport {
namespace {

int64_t in_whole_panels(int64_t columns) { return round_up(columns, kPanelColumns); }

Int8Panels take_panels(Arena& arena, int64_t columns, int64_t depth) {
  return {arena.take<std::byte>(columns * depth), arena.take<float>(columns), arena.take<float>(columns)};
}

Int8Panels from_column(const Int8Panels& panels, int64_t column, int64_t depth) {
  return {panels.codes + column * depth, panels.scales + column, panels.totals + column};
}

int64_t floats_in_block(const Attention::Sizes& size) {
  return kInt8BlockKeys * in_whole_panels(std::max(size.depth, size.value_depth));
}

class HeadPacker {
 public:
  HeadPacker(const HeadOperands& operands, const PackedHead& head, const HeadPackingBuffers& buffers,
             const Kernels& kernels)
      : in_(operands), head_(head), buffers_(buffers), kernels_(kernels) {}

  void pack() const {
    find_mean(in_.queries, head_.mean_query);
    find_mean(in_.keys, buffers_.mean_key);
    find_mean(in_.values, head_.mean_value);
    score_with_mean_query();
    put_sinks_first();
    for (int64_t slot = 0; slot < kSinks + head_.other_keys; ++slot)
      head_.biases[slot] = slot < in_.keys.rows ? buffers_.mean_scores[buffers_.order[slot]] * in_.scale : -INFINITY;

    pack_keys(0, kSinks, head_.depth, head_.sink_keys);
    apply_scale(head_.sink_keys, kSinks * head_.depth);
    pack_values(0, kSinks, head_.sink_values);
    const int64_t depth = padded_depth(head_.depth);
    for (int64_t first = 0; first < head_.other_keys; first += kInt8BlockKeys) {
      const int64_t count = std::min(kInt8BlockKeys, head_.other_keys - first);
      pack_keys(kSinks + first, count, depth, buffers_.panels);
      kernels_.quantize_panels(buffers_.panels, count, depth, head_.keys_from(first));
      apply_scale(head_.keys_from(first).scales, count);
      pack_values(kSinks + first, count, buffers_.panels);
      kernels_.quantize_panels(buffers_.panels, in_whole_panels(head_.value_depth), count, head_.values_from(first));
    }
  }

 private:
  void find_mean(const Matrix& tokens, float* mean) const {
    kernels_.pool_sum({tokens.data, 1, tokens.rows, tokens.columns, 0, tokens.row_stride},
                      static_cast<float>(tokens.rows), mean);
  }

  void score_with_mean_query() const {
    kernels_.pack({head_.mean_query, 1, head_.depth, head_.depth, 1}, buffers_.panels);
    kernels_.multiply_f32({.rows = in_.keys.rows,
                           .columns = 1,
                           .words = head_.depth,
                           .left = reinterpret_cast<const std::byte*>(in_.keys.data),
                           .left_stride_bytes = in_.keys.row_stride * kWordBytes,
                           .panels = reinterpret_cast<const std::byte*>(buffers_.panels),
                           .out = buffers_.mean_scores,
                           .out_stride = 1,
                           .out_is_cached = true});
  }

  /// The others keep their order, since neighbouring tokens tend to have like weights.
  void put_sinks_first() const {
    int64_t* const order = buffers_.order;
    const float* const scores = buffers_.mean_scores;
    const int64_t keys = in_.keys.rows, sinks = std::min(kSinks, keys);
    for (int64_t key = 0; key < keys; ++key) {
      int64_t slot = std::min(key, sinks);
      for (; slot > 0 && scores[key] > scores[order[slot - 1]]; --slot) {
        if (slot < sinks) order[slot] = order[slot - 1];
      }
      if (slot < sinks) order[slot] = key;
    }
    std::sort(order, order + sinks);
    for (int64_t key = 0, passed = 0; key < keys; ++key) {
      if (passed < sinks && order[passed] == key) {
        ++passed;
      } else {
        order[sinks + key - passed] = key;
      }
    }
  }

  /// Writes the tokens in some slots, less their mean, as rows of `width`. What no token fills is zeros.
  void gather(const Matrix& tokens, const float* mean, int64_t first, int64_t count, int64_t width) const {
    const int64_t present = std::clamp<int64_t>(tokens.rows - first, 0, count);
    const int64_t filled = width == tokens.columns ? present : 0;
    std::fill(buffers_.rows + filled * width, buffers_.rows + count * width, 0.0f);
    for (int64_t row = 0; row < present; ++row) {
      kernels_.combine(Arithmetic::kSubtract, {tokens.data + buffers_.order[first + row] * tokens.row_stride}, {mean},
                       buffers_.rows + row * width, tokens.columns);
    }
  }

  void apply_scale(float* x, int64_t count) const {
    kernels_.combine(Arithmetic::kMultiply, {x}, {&in_.scale, true}, x, count);
  }

  void pack_keys(int64_t first, int64_t count, int64_t depth, float* panels) const {
    gather(in_.keys, buffers_.mean_key, first, count, depth);
    kernels_.pack({buffers_.rows, count, depth, depth, 1}, panels);
  }

  void pack_values(int64_t first, int64_t count, float* panels) const {
    gather(in_.values, head_.mean_value, first, count, head_.value_depth);
    kernels_.pack({buffers_.rows, head_.value_depth, count, 1, head_.value_depth}, panels);
  }

  const HeadOperands& in_;
  const PackedHead& head_;
  const HeadPackingBuffers& buffers_;
  const Kernels& kernels_;
};

}  // namespace

PackedHead::PackedHead(Arena& arena, const Attention::Sizes& size)
    : depth(size.depth),
      value_depth(size.value_depth),
      other_keys(round_up(std::max<int64_t>(size.keys - kSinks, 0), kBlockColumns)),
      mean_query(arena.take<float>(depth)),
      mean_value(arena.take<float>(value_depth)),
      biases(arena.take<float>(kSinks + other_keys)),
      sink_keys(arena.take<float>(kSinks * depth)),
      sink_values(arena.take<float>(kSinks * in_whole_panels(value_depth))),
      keys_(take_panels(arena, other_keys, padded_depth(depth))),
      values_(take_panels(arena, ceil_div(other_keys, kInt8BlockKeys) * in_whole_panels(value_depth), kInt8BlockKeys)) {
}

Int8Panels PackedHead::keys_from(int64_t first) const { return from_column(keys_, first, padded_depth(depth)); }

Int8Panels PackedHead::values_from(int64_t first) const {
  return from_column(values_, first / kInt8BlockKeys * in_whole_panels(value_depth), kInt8BlockKeys);
}

HeadPackingBuffers::HeadPackingBuffers(Arena& arena, const Attention::Sizes& size)
    : mean_key(arena.take<float>(size.depth)),
      mean_scores(arena.take<float>(size.keys)),
      order(arena.take<int64_t>(size.keys)),
      rows(arena.take<float>(floats_in_block(size))),
      panels(arena.take<float>(floats_in_block(size))) {}

void pack_head(const HeadOperands& operands, const PackedHead& head, const HeadPackingBuffers& buffers,
               const Kernels& kernels) {
  HeadPacker(operands, head, buffers, kernels).pack();
}

}  // namespace hexport
