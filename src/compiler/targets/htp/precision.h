#pragma once

#include <string_view>

#include "core/base/dtype.h"
#include "runtime/qnn/chips.h"

namespace hexport::htp {

inline constexpr int32_t kWeightBlock = 32;  ///< Blocks of 64 compile too, but crash the emulator.

struct Precision {
  std::string_view name;
  DType weights;
  DType activations;
  bool four_bits = false;        ///< For each weight of a layer whose sides are multiples of kWeightBlock.
  bool in_blocks = false;        ///< Whether each kWeightBlock of those has a multiplier.
  bool narrow_operands = false;  ///< The second operand of a product has 8 bits, even on a chip that has 16.

  constexpr bool runs_on(const qnn::Chip& chip) const {
    return weights == DType::kF16 ? chip.has_fp16 : weights != DType::kI16 || chip.has_16_bit_operands();
  }
};

inline constexpr Precision kW8A16{"w8a16", DType::kI8, DType::kU16};
inline constexpr Precision kW8A8{"w8a8", DType::kI8, DType::kU8};
inline constexpr Precision kW16A16{"w16a16", DType::kI16, DType::kU16};
inline constexpr Precision kFp16{"fp16", DType::kF16, DType::kF16};
inline constexpr Precision kPrecisions[] = {kW8A16, kW8A8, kW16A16, kFp16};

/// For decoders alone: a vision model does not survive it.
inline constexpr Precision kW4A16{"w4a16", DType::kI8, DType::kU16, true};
inline constexpr Precision kW4A16InBlocks{"w4a16 in blocks", DType::kI8, DType::kU16, true, true};

constexpr Precision with_narrow_operands(Precision precision) { return precision.narrow_operands = true, precision; }

/// Fails if there is none.
const Precision& precision_named(std::string_view name);

/// Fails, saying what to use instead, if the chip cannot run it.
void check_supported(const Precision& precision, const qnn::Chip& chip);

}  // namespace hexport::htp
