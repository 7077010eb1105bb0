#pragma once

#include <arm_neon.h>

#include "core/kernels/generic/vector.h"

namespace hexport::arm {

/// All of an Arm instruction set but its int8 product. It is a template of `S` for the reason in generic/vector.h.
template <class S>
struct NeonVectors {  // NOLINT(bugprone-crtp-constructor-accessibility): it is never constructed.
  using F = float __attribute__((vector_size(16)));
  using I = uint32_t __attribute__((vector_size(16)));
  static constexpr int kLanes = 4;
  // NOLINTNEXTLINE(bugprone-dynamic-static-initializers): it is constexpr.
  static constexpr generic::TileSize kFloatTile{6, 1};  // 24 sums, 4 weights and some inputs, of 32 registers.

  static F fma(F a, F b, F c) { return vfmaq_f32(c, a, b); }
  static F to_float(I value) { return vcvtq_f32_s32(vreinterpretq_s32_u32(value)); }

  static F load_part(const float* from, int64_t count) {
    return F{from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, count > 3 ? from[3] : 0};
  }
  static void store_part(float* to, F value, int64_t count) {
    to[0] = value[0];
    if (count > 1) to[1] = value[1];
    if (count > 2) to[2] = value[2];
    if (count > 3) to[3] = value[3];
  }

  static I load_bytes(const std::byte* from) {
    const uint8x8_t bytes = vreinterpret_u8_u32(vdup_n_u32(generic::load<S, uint32_t>(from)));
    return vmovl_u16(vget_low_u16(vmovl_u8(bytes)));
  }
  static void store_low_bytes(std::byte* to, I value) {
    const uint8x8_t bytes = vqtbl1_u8(vreinterpretq_u8_u32(value), vcreate_u8(0x0C080400));
    generic::store<S>(to, vget_lane_u32(vreinterpret_u32_u8(bytes), 0));
  }
  static void store_codes(std::byte* to, F a, F b, F c, F d) {
    const auto halves = [](F low, F high) {
      return vqmovun_high_s32(vqmovun_s32(vcvtnq_s32_f32(low)), vcvtnq_s32_f32(high));
    };
    generic::store<S>(to, vqmovn_high_u16(vqmovn_u16(halves(a, b)), halves(c, d)));
  }
};

/// `sum`, plus in each lane the products of `first` with `upper` and of `second` with `lower`, without a dot product.
template <class S>
int32x4_t add_widened(int32x4_t sum, int8x16_t first, int8x16_t second, int8x16_t upper, int8x16_t lower) {
  const int16x8_t low =
      vmlal_s8(vmull_s8(vget_low_s8(upper), vget_low_s8(first)), vget_low_s8(lower), vget_low_s8(second));
  const int16x8_t high = vmlal_high_s8(vmull_high_s8(upper, first), lower, second);
  return vpadalq_s16(sum, vpaddq_s16(low, high));
}

}  // namespace hexport::arm
