#include "compiler/targets/cpu/decoder/round_panel.h"

#include <cmath>
#include <cstring>

#include "compiler/quant/covariance.h"
#include "core/base/arithmetic.h"

namespace hexport::cpu {
namespace {

static_assert(Covariance::kBlockMultiple % kInt4GroupDepth == 0, "a group must lie within one block");

/// Four columns: the vector that every CPU has.
using Four = float __attribute__((vector_size(16)));
constexpr int kFour = 4;

Four clamp(Four x, Four low, Four high) {
  const Four raised = x > low ? x : low;
  return raised < high ? raised : high;
}

Four all(float value) { return value - Four{}; }
Four nearest(Four x) { return (x + 0x1.8p23f) - 0x1.8p23f; }  // As round_to_even.

/// For each column, the codes from `low` to `high` times `step`.
struct Ladder {
  Four step, low, high;
};

/// One way to round a group.
struct Attempt {
  Four multiplier, harm;
  Four codes[kInt4GroupDepth];

  void keep_better(const Attempt& other) {
    const auto better = other.harm < harm;
    for (int k = 0; k < kInt4GroupDepth; ++k) codes[k] = better ? other.codes[k] : codes[k];
    multiplier = better ? other.multiplier : multiplier;
    harm = better ? other.harm : harm;
  }
};

void write_int8(Span<const int8_t> codes, int64_t column, std::byte* lines) {
  for (int64_t k = 0; k < std::ssize(codes); ++k)
    lines[k / kWordBytes * kLineBytes + column * kWordBytes + k % kWordBytes] = static_cast<std::byte>(codes[k]);
}

void write_int4(const int8_t* codes, int multiplier, int64_t column, std::byte* group) {
  for (int64_t k = 0; k < kInt4GroupDepth; ++k) {
    const NibblePlace place = nibble_place(column, k);
    group[place.byte] |= static_cast<std::byte>(codes[k] / multiplier + kInt4Zero) << place.shift;
  }
  group[kInt4NibbleBytes + column] = static_cast<std::byte>(multiplier + kMostMultiplier);
}

}  // namespace

/// Four columns of up to kInt4GroupDepth inputs.
class PanelRounder::Group {
 public:
  /// `owed` is what the errors of later groups ask of this one, in lines like the weights'.
  Group(const PanelRounder& rounder, int64_t first, const float* lines, const float* owed)
      : rounder_(rounder), first_(first), count_(std::min(kInt4GroupDepth, rounder.depth_ - first)) {
    for (int64_t k = 0; k < count_; ++k) {
      std::memcpy(&weights_[k], lines + k * kPanelColumns, sizeof(Four));
      std::memcpy(&targets_[k], owed + k * kPanelColumns, sizeof(Four));
      targets_[k] += weights_[k];
    }
  }

  Attempt round() const { return rounder_.int4_ ? round_to_int4() : round_on({all(1), all(-INT8_MAX), all(INT8_MAX)}); }

 private:
  Attempt round_to_int4() const {
    Four peak{};
    for (const Four target : targets_) peak = clamp(target < 0 ? -target : target, peak, all(HUGE_VALF));
    Attempt best{.multiplier = all(1), .harm = all(HUGE_VALF)};
    // A step that just reaches the peak is seldom the best: a finer one clips it, and serves the others better.
    for (const float change : {-2.0f, -1.0f, 0.0f, 1.0f}) {
      const Four step = clamp(nearest(peak / kInt4Zero) + change, all(1), all(kMostMultiplier));
      best.keep_better(round_on({step, all(-kInt4Zero), all(kInt4Zero - 1)}));
      Attempt flipped = round_on({step, all(1 - kInt4Zero), all(kInt4Zero)});
      flipped.multiplier = -step;
      best.keep_better(flipped);
    }
    return best;
  }

  Attempt round_on(const Ladder& ladder) const {
    constexpr float kDownwards = 0.5f - 0.5f / kMostMultiplier;  // Makes `nearest` the floor of a number of steps.
    constexpr int kBounds = 2 * kInt4GroupDepth / kInt8DepthMultiple;
    const Four inverse = 1 / ladder.step;
    Four above[kBounds], below[kBounds], targets[kInt4GroupDepth];
    for (int i = 0; i < kBounds; ++i) above[i] = below[i] = all(kMaxGroupTotal);
    std::memcpy(targets, targets_, sizeof targets);

    Attempt attempt{.multiplier = ladder.step};
    for (int64_t k = count_ - 1; k >= 0; --k) {
      const int64_t bound = k / kInt8DepthMultiple * 2 + k % kWordBytes / 2;  // As in kGroupDepths.
      const Four steps =
          clamp(nearest(clamp(targets[k] * inverse, ladder.low, ladder.high)),
                -nearest(below[bound] * inverse - kDownwards), nearest(above[bound] * inverse - kDownwards));
      const Four code = attempt.codes[k] = steps * ladder.step;
      above[bound] -= code > 0 ? code : 0;
      below[bound] += code < 0 ? code : 0;
      attempt.harm += rounder_.harms_[first_ + k] * (targets[k] - code) * (targets[k] - code);
      if (rounder_.feedback_.empty()) continue;
      const float* shares = &rounder_.feedback_[rounder_.place(first_ + k, first_)];
      for (int64_t j = k - 1; j >= 0; --j) targets[j] += shares[j] * (weights_[k] - code);
    }
    return attempt;
  }

  const PanelRounder& rounder_;
  int64_t first_, count_;
  Four weights_[kInt4GroupDepth] = {}, targets_[kInt4GroupDepth] = {};
};

PanelRounder::PanelRounder(int64_t depth, bool int4, const Tensor& factor, const Kernels& kernels)
    : depth_(depth),
      block_depth_(factor.present() ? factor.shape()[1] : depth),
      int4_(int4),
      kernels_(kernels),
      harms_(depth, 1) {
  if (!factor.present()) return;
  feedback_.assign(factor.values().begin(), factor.values().end());
  for (int64_t k = 0; k < depth; ++k) {
    const float diagonal = feedback_[place(k, k)];
    harms_[k] = diagonal * diagonal;
    for (int64_t j = k + 1; j < end_of_block(k); ++j) feedback_[place(j, k)] = feedback_[place(k, j)] /= diagonal;
  }
}

void PanelRounder::round(float* lines, std::byte* panel, float* totals) const {
  for (int64_t group = ceil_div(depth_, kInt4GroupDepth) - 1; group >= 0; --group) {
    const int64_t first = group * kInt4GroupDepth, count = std::min(kInt4GroupDepth, depth_ - first);
    float owed[kInt4GroupDepth * kPanelColumns] = {};
    if (!feedback_.empty() && first + count < end_of_block(first)) find_owed(first, lines, owed);
    float* const weights = lines + first * kPanelColumns;
    Attempt best;
    for (int column = 0; column < kPanelColumns; ++column) {
      const int lane = column % kFour;
      if (lane == 0) best = Group(*this, first, weights + column, owed + column).round();
      int8_t codes[kInt4GroupDepth] = {};
      for (int64_t k = 0; k < count; ++k) {
        codes[k] = static_cast<int8_t>(best.codes[k][lane]);
        weights[k * kPanelColumns + column] -= codes[k];
        totals[column] += codes[k];
      }
      if (int4_) {
        write_int4(codes, static_cast<int>(best.multiplier[lane]), column, panel + group * kInt4GroupBytes);
      } else {
        write_int8({codes, static_cast<size_t>(count)}, column, panel + first * kPanelColumns);
      }
    }
  }
}

void PanelRounder::find_owed(int64_t first, const float* errors, float* owed) const {
  const int64_t end = first + kInt4GroupDepth;
  kernels_.multiply_f32({.rows = kInt4GroupDepth,
                         .columns = kPanelColumns,
                         .words = end_of_block(first) - end,
                         .left = reinterpret_cast<const std::byte*>(&feedback_[place(first, end)]),
                         .left_stride_bytes = block_depth_ * kWordBytes,
                         .panels = reinterpret_cast<const std::byte*>(errors + end * kPanelColumns),
                         .out = owed,
                         .out_stride = kPanelColumns});
}

}  // namespace hexport::cpu
