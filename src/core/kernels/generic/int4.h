#pragma once

// Reading int4 panels (core/kernels/layout.h), in arithmetic on whole words that every instruction set has.

#include "core/kernels/generic/vector.h"

namespace hexport::generic {

inline constexpr uint32_t kEachByte = 0x01010101;

/// A vector of columns in one group of an int4 panel.
template <class S>
struct Int4Columns {
  using Words = typename S::I;

  const std::byte* group;
  int64_t column;

  /// The nibbles of one of the group's words, each in a byte of its own.
  Words nibbles(int word) const {
    const auto both = load<S, Words>(group + word / 2 * kLineBytes + column * kWordBytes);
    return (word % 2 == 0 ? both : both >> 4) & 0xF * kEachByte;
  }

  Words multipliers() const { return S::load_bytes(group + kInt4NibbleBytes + column) - kMostMultiplier; }
};

template <class S>
[[gnu::flatten]] void expand_int4(const std::byte* groups, int64_t count, std::byte* lines) {
  constexpr uint32_t kSignBit = 0x80;
  for (; count > 0; --count, groups += kInt4GroupBytes, lines += kInt4GroupWords * kLineBytes) {
#pragma GCC unroll 4
    for (int64_t column = 0; column < kPanelColumns; column += S::kLanes) {
      const Int4Columns<S> from{groups, column};
      // With 128 added, each product fits its byte, so one multiplication makes four and nothing carries between them.
      const auto multipliers = from.multipliers(), offsets = (kSignBit - kInt4Zero * multipliers) * kEachByte;
#pragma GCC unroll 8
      for (int word = 0; word < kInt4GroupWords; ++word) {
        store<S>(lines + word * kLineBytes + column * kWordBytes,
                 (from.nibbles(word) * multipliers + offsets) ^ kSignBit * kEachByte);
      }
    }
  }
}

}  // namespace hexport::generic
