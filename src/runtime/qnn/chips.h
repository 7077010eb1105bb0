#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/base/span.h"

namespace hexport::qnn {

struct Chip {
  std::string_view name;     ///< As Qualcomm numbers it.
  std::string_view product;  ///< As it is sold, if that differs. Both are names of the target.
  uint32_t soc_model;        ///< QNN's number for it.
  uint32_t arch;             ///< The Hexagon version: 73 is v73.
  uint32_t vtcm_megabytes;
  bool has_fp16 = true;
  bool has_estimate = false;  ///< Whether Qualcomm's compiler can estimate its latency.
  bool is_generic = false;    ///< It stands for any chip of its version, whose VTCM may be more than is given here.

  /// Before v73 the second operand of a product, be it a weight or an activation, has 8 bits, as has a norm's gain.
  constexpr bool has_16_bit_operands() const { return arch >= 73; }
};

Span<const Chip> all_chips();

/// One for each HTP version: "htp-v73".
Span<const Chip> generic_chips();

/// By either name, in any case, with or without hyphens, and with any suffix that a maker adds: SM8750P, SM8650-AB.
/// Null if there is none.
const Chip* find_chip(std::string_view name);

/// By QNN's number. Null if there is none.
const Chip* chip_numbered(uint32_t soc_model);

/// What an NPU has, or what a context needs of one. Numbers that are not known are 0.
struct NpuTraits {
  uint32_t soc_model = 0;
  uint32_t arch = 0;
  uint32_t vtcm_megabytes = 0;
};

/// The chip to compile for: that one, or else the generic one of its version. Null if there is none.
const Chip* target_for(const NpuTraits& npu);

/// The flags of `compile` that say so: "--target htp-v73 --vtcm 4".
std::string flags_for(const NpuTraits& npu);

}  // namespace hexport::qnn
