#pragma once

// A weight of 4 bits is a code from -8 to 7, times its channel's scale. In Qualcomm's LPBQ, each block of a channel's
// inputs also has a multiplier from 1 to 16. Code and multiplier make an i8, so to the rest of the compiler both kinds
// are ordinary 8-bit weights, but for how they are stored.

#include "support/common/tensor.h"

namespace hexport {

inline constexpr int kLeastNibble = -8, kMostNibble = 7, kMostBlockMultiplier = 16;

/// u8 with a row for each channel: its codes, two to a byte with the first in the low bits, and then its multipliers.
/// A block of 0 means that there are none.
Type nibbles_type(const Shape& weights, int32_t block);

/// Of i8 [channels, an even number of inputs]. Fails if they need more bits.
Tensor pack_nibbles(const Tensor& weights, int32_t block);

struct Nibbles {
  Tensor codes;        ///< i8, of the weights' shape.
  Tensor multipliers;  ///< u8 [channels, blocks].

  Nibbles(const Tensor& packed, const Shape& weights);

  /// What was packed.
  Tensor product() &&;
};

}  // namespace hexport
