#pragma once

// Depthwise convolution in integers, with a channel in each lane and four rows of the kernel in each product of words.

#include "core/kernels/generic/vector.h"

namespace hexport::generic {

/// One half of two vectors' elements, taken from each in turn.
template <class S, size_t Half, class Vector>
Vector zip(Vector a, Vector b) {
  constexpr size_t kCount = sizeof a / sizeof a[0];
  return [&]<size_t... I>(std::index_sequence<I...>) {
    return __builtin_shufflevector(a, b, (Half * kCount / 2 + I / 2 + I % 2 * kCount)...);
  }(std::make_index_sequence<kCount>());
}

template <class S>
void stack_vectors(const std::byte* const* rows, int64_t at, std::byte* words) {
  if constexpr (requires { S::stack_vectors(rows, at, words); }) {
    S::stack_vectors(rows, at, words);
  } else {
    using Bytes [[gnu::vector_size(sizeof(Floats<S>))]] = uint8_t;
    using Pairs [[gnu::vector_size(sizeof(Floats<S>))]] = uint16_t;
    const auto row = [&](int index) {
      return load<S, Bytes>(rows[index] + at) ^ static_cast<uint8_t>(row_offset<S>());
    };
    const auto stack = [&](Bytes upper, Bytes lower, std::byte* to) {
      store<S>(to, zip<S, 0>(reinterpret_cast<Pairs>(upper), reinterpret_cast<Pairs>(lower)));
      store<S>(to + sizeof upper, zip<S, 1>(reinterpret_cast<Pairs>(upper), reinterpret_cast<Pairs>(lower)));
    };
    const Bytes a = row(0), b = row(1), c = row(2), d = row(3);
    stack(zip<S, 0>(a, b), zip<S, 0>(c, d), words);
    stack(zip<S, 1>(a, b), zip<S, 1>(c, d), words + 2 * sizeof a);
  }
}

/// The last vector may overlap the one before.
template <class S>
[[gnu::flatten]] void stack_rows(const std::byte* const* given, int64_t count, std::byte* words) {
  constexpr int64_t kPiece = sizeof(Floats<S>);
  const std::byte* const rows[] = {given[0], given[1], given[2], given[3]};
  if constexpr (S::kLanes > 1) {
    if (count >= kPiece) {
      for (int64_t at = 0; at < count - kPiece; at += kPiece) stack_vectors<S>(rows, at, words + at * kWordBytes);
      return stack_vectors<S>(rows, count - kPiece, words + (count - kPiece) * kWordBytes);
    }
  }
  for (size_t at = 0; at < static_cast<size_t>(count); ++at) {
#pragma GCC unroll 4
    for (const std::byte* row : rows) *words++ = row[at] ^ static_cast<std::byte>(row_offset<S>());
  }
}

/// Sets the sums of `Outputs` outputs from the `first`, for the channels from `channel` up to `end`.
template <class S, int Outputs>
[[gnu::flatten, gnu::noinline]] void sum_outputs(const DepthwiseWords& words, int64_t first, size_t channel, size_t end,
                                                 float* to) {
  using I = typename S::I;
  const DepthwiseWords d = words;  // A copy, which the stores cannot change.
  for (; channel < end; channel += S::kLanes, to += S::kLanes) {
    I start{};
    if constexpr (row_offset<S>() != 0) {
      const Floats<S> totals = S::load_part(d.totals + channel, min<S, int64_t>(end - channel, S::kLanes));
      start = (__builtin_bit_cast(I, totals + kRounder) - __builtin_bit_cast(uint32_t, kRounder)) * row_offset<S>();
    }
    I sums[Outputs];
#pragma GCC unroll 8
    for (I& sum : sums) sum = start;
    const std::byte* line = d.panels + channel / kPanelColumns * d.panel_bytes + channel % kPanelColumns * kWordBytes;
    const std::byte* layer = d.words + first * d.output_bytes + channel * kWordBytes;
    for (auto layers = static_cast<size_t>(d.layers); layers > 0; --layers, layer += d.layer_bytes) {
      const std::byte* word = layer;
      for (auto taps = static_cast<size_t>(d.taps); taps > 0; --taps, word += d.tap_bytes, line += kLineBytes) {
        const I weights = load<S, I>(line);
#pragma GCC unroll 8
        for (int i = 0; i < Outputs; ++i)
          sums[i] = S::dot_word(sums[i], load<S, I>(word + i * d.output_bytes), weights);
      }
    }
#pragma GCC unroll 8
    for (int i = 0; i < Outputs; ++i) store<S>(to + i * kBlockColumns, S::to_float(sums[i]));
  }
}

template <class S, int Outputs = kDepthwiseRun>
void sum_runs(const DepthwiseWords& d, int64_t first, int64_t count, int64_t channel, int64_t end, float* to) {
  for (; count >= Outputs; count -= Outputs, first += Outputs, to += Outputs * kBlockColumns)
    sum_outputs<S, Outputs>(d, first, channel, end, to);
  if constexpr (Outputs > 1) {
    if (count > 0) sum_runs<S, Outputs / 2>(d, first, count, channel, end, to);
  }
}

template <class S>
void sum_depthwise(const DepthwiseWords& d, const SumsTaker& taker) {
  constexpr int64_t kHeight = (S::kLanes < 8 ? 1 : 4) * kDepthwiseRun;
  alignas(kLineBytes) float sums[kHeight * kBlockColumns];
  for (int64_t first = 0; first < d.outputs; first += kHeight) {
    const int64_t count = min<S>(d.outputs - first, kHeight);
    for (int64_t channel = 0; channel < d.channels; channel += kBlockColumns) {
      const int64_t end = min<S>(d.channels, channel + kBlockColumns);
      sum_runs<S>(d, first, count, channel, end, sums);
      taker.take(taker.finish, {sums, kBlockColumns, kPanelColumns, taker.row + first, count, channel, end - channel});
    }
  }
}

}  // namespace hexport::generic
