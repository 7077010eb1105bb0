#pragma once

#include <cstdint>
#include <string_view>

#include "base/span.h"

namespace hexport::qnn {

struct Chip {
  std::string_view name;     ///< As Qualcomm numbers it.
  std::string_view product;  ///< As it is sold, if that differs. Both are names of the target.
  uint32_t soc_model;        ///< QNN's number for it.
  uint32_t arch;             ///< The Hexagon version: 73 is v73.
  uint32_t vtcm_megabytes;
  bool has_fp16 = true;
  bool has_estimate = false;  ///< Whether Qualcomm's compiler can estimate its latency.

  /// Before v73 the second operand of a product, be it a weight or an activation, has 8 bits, as has a norm's gain.
  constexpr bool has_16_bit_operands() const { return arch >= 73; }
};

Span<const Chip> all_chips();

/// By either name, in any case, with or without hyphens. Null if there is none.
const Chip* find_chip(std::string_view name);

/// By QNN's number. Null if there is none.
const Chip* chip_numbered(uint32_t soc_model);

}  // namespace hexport::qnn
