#pragma once

// One column of weights on its way from f32 to int8 panels that keep to kMaxGroupTotal.

#include <array>

#include "core/base/span.h"
#include "core/kernels/layout.h"

namespace hexport {

/// The depths that share a bound. Only those of a row's last groups can be fewer than four.
template <class Visit>
void for_each_bounded_group(int64_t depth, const Visit& visit) {
  for (int64_t first = 0; first < depth; first += kInt8DepthMultiple) {
    for (const auto& offsets : kGroupDepths) {
      std::array<int64_t, std::size(kGroupDepths[0])> depths{};
      size_t count = 0;
      for (const int offset : offsets) {
        if (first + offset < depth) depths[count++] = first + offset;
      }
      visit(Span<const int64_t>(depths.data(), count));
    }
  }
}

/// The finest scale at which the weights, before rounding, fit their codes and their groups' bound.
float bounded_scale(Span<const float> weights);

/// Rounds finite weights to the nearest codes within the bound, at that scale or a coarser one.
void round_within_bound(Span<const float> weights, float scale, int8_t* codes);

/// Writes the codes into a panel, given where its first line has their word. Returns their sum.
int32_t place_column(Span<const int8_t> codes, int8_t* first_word);

}  // namespace hexport
