#include "core/kernels/layout.h"

#include <algorithm>
#include <cstring>

#include "core/base/arithmetic.h"
#include "core/kernels/tables.h"

namespace hexport {

bool are_bounded(const std::byte* panels, size_t bytes) {
  // Loading checks every weight, so this is in 16-byte vectors, which every CPU with large models has. One 16-bit lane
  // of a line, and the same lane of the next, hold a group.
  using Pairs = int16_t __attribute__((vector_size(16)));
  using Bits = uint16_t __attribute__((vector_size(16)));
  const auto larger = [](Pairs a, Pairs b) { return a > b ? a : b; };
  Pairs worst{};
  for (const std::byte* lines = panels; lines < panels + bytes; lines += 2 * kLineBytes) {
    for (size_t offset = 0; offset < kLineBytes; offset += sizeof(Pairs)) {
      Pairs total{}, positive{};
      const auto add = [&](const std::byte* codes) {
        Bits bits;
        std::memcpy(&bits, codes, sizeof bits);
        const Pairs even = reinterpret_cast<Pairs>(bits << 8) >> 8, odd = reinterpret_cast<Pairs>(bits) >> 8;
        total += even + odd;
        positive += larger(even, Pairs{}) + larger(odd, Pairs{});
      };
      add(lines + offset);
      add(lines + offset + kLineBytes);
      worst = larger(worst, larger(positive, positive - total));
    }
  }
  for (size_t lane = 0; lane < sizeof worst / sizeof worst[0]; ++lane) {
    if (worst[lane] > kMaxGroupTotal) return false;
  }
  return true;
}

bool are_bounded_in_pairs(const std::byte* panels, size_t bytes) {
  for (size_t at = 0; at < bytes; at += 2) {
    const int total = static_cast<int8_t>(panels[at]) + static_cast<int8_t>(panels[at + 1]);
    if (total < -kMaxGroupTotal || total > kMaxGroupTotal) return false;
  }
  return true;
}

NibblePlace nibble_place(int64_t column, int64_t k) {
  const int64_t word = k / kWordBytes;
  return {word / 2 * kLineBytes + column * kWordBytes + k % kWordBytes, word % 2 == 0 ? 0 : 4};
}

bool are_bounded_int4(const std::byte* groups, int64_t count) {
  const auto in_range = [](std::byte multiplier) { return static_cast<int>(multiplier) <= 2 * kMostMultiplier; };
  for (; count > 0; --count, groups += kInt4GroupBytes) {
    std::byte lines[kInt4GroupWords * kLineBytes];
    portable::kernels().expand_int4(groups, 1, lines);
    if (!std::all_of(groups + kInt4NibbleBytes, groups + kInt4GroupBytes, in_range)) return false;
    if (!are_bounded(lines, sizeof lines)) return false;
  }
  return true;
}

RowScale row_scale_for(float low, float high) {
  constexpr float kLeastScale = 0x1p-100f;  // Keeps the inverse finite for a row of zeros.
  const float scale = std::max(high / UINT8_MAX - low / UINT8_MAX, kLeastScale);
  return {scale, round_to_even(-low / scale)};
}

int64_t padded_depth(int64_t depth) { return round_up(depth, kInt8DepthMultiple); }

int64_t quantized_row_bytes(int64_t depth) { return padded_depth(depth) + int64_t{sizeof(RowScale)}; }

}  // namespace hexport
