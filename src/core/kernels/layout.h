#pragma once

// How weights and quantized rows lie in memory. Bundles store these, and every instruction set reads them as they are.

#include <cstddef>
#include <cstdint>

namespace hexport {

/// Weights are cut into panels of this many output columns, the last one padded with zeros. A panel is a run of cache
/// lines, each with one word for every column: an f32 weight, or the int8 codes of four neighbouring depths.
inline constexpr int64_t kPanelColumns = 16;
inline constexpr int64_t kWordBytes = 4;
inline constexpr int64_t kLineBytes = kPanelColumns * kWordBytes;

/// An int8 depth is padded with zeros to whole pairs of words.
inline constexpr int64_t kInt8DepthMultiple = 2 * kWordBytes;

/// The longest sum of products of bytes that cannot overflow 32 bits.
inline constexpr int64_t kMaxInt8Depth = 65536;

/// AVX2 adds the products at depths {0, 1, 4, 5} of every eight in one 16-bit lane, and {2, 3, 6, 7} in another. If the
/// positive codes of each such group total at most this, and the negative ones too, no activations can overflow it.
inline constexpr int kMaxGroupTotal = INT16_MAX / UINT8_MAX;
inline constexpr int kGroupDepths[2][4] = {{0, 1, 4, 5}, {2, 3, 6, 7}};

/// Whether int8 panels, of whole pairs of lines, keep to kMaxGroupTotal.
bool are_bounded(const std::byte* panels, size_t bytes);

/// The same for depthwise panels, in which only the two codes of each half of a word share a bound.
bool are_bounded_in_pairs(const std::byte* panels, size_t bytes);

/// An int4 panel is an int8 one in 4.25 bits a weight: each code is (nibble - kInt4Zero) times a multiplier, which a
/// column shares over a group of depths. A group is four lines of nibbles, each with one line of the int8 panel in the
/// low halves of its bytes and the next in the high halves; and then a byte for each column, its multiplier plus
/// kMostMultiplier. A negative multiplier turns the longer side of the nibbles' range upwards.
inline constexpr int64_t kInt4GroupDepth = 32;
inline constexpr int kInt4GroupWords = kInt4GroupDepth / kWordBytes;
inline constexpr int64_t kInt4NibbleBytes = kInt4GroupDepth * kPanelColumns / 2;
inline constexpr int64_t kInt4GroupBytes = kInt4NibbleBytes + kPanelColumns;
inline constexpr int kInt4Zero = 8;
inline constexpr int kMostMultiplier = INT8_MAX / kInt4Zero;

/// Where a group holds the nibble of one of its columns and depths.
struct NibblePlace {
  int64_t byte;
  int shift;
};
NibblePlace nibble_place(int64_t column, int64_t k);

/// Whether the multipliers of these groups are in range, and their codes keep to kMaxGroupTotal.
bool are_bounded_int4(const std::byte* groups, int64_t count);

/// A quantized row is its u8 codes, padded to kInt8DepthMultiple, and then this. A value is (code - zero) * scale.
struct RowScale {
  float scale;
  float zero;
};

/// The scale for values from `low` <= 0 to `high` >= 0. Zero is always exact.
RowScale row_scale_for(float low, float high);

/// The codes in a quantized row of `depth` values, and its whole size.
int64_t padded_depth(int64_t depth);
int64_t quantized_row_bytes(int64_t depth);

}  // namespace hexport
