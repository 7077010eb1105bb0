#include <arm_neon.h>

#include "kernels/arm/strips.h"
#include "kernels/generic/table.h"
#include "kernels/tables.h"

namespace hexport::arm {
namespace {

struct Simd {
  using F = float __attribute__((vector_size(16)));
  using I = uint32_t __attribute__((vector_size(16)));
  static constexpr int kLanes = 4;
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
    const uint8x8_t bytes = vreinterpret_u8_u32(vdup_n_u32(generic::load<Simd, uint32_t>(from)));
    return vmovl_u16(vget_low_u16(vmovl_u8(bytes)));
  }
  static void store_low_bytes(std::byte* to, I value) {
    const uint8x8_t bytes = vqtbl1_u8(vreinterpretq_u8_u32(value), vcreate_u8(0x0C080400));
    generic::store<Simd>(to, vget_lane_u32(vreinterpret_u32_u8(bytes), 0));
  }
  static void store_codes(std::byte* to, F a, F b, F c, F d) {
    const auto halves = [](F low, F high) {
      return vqmovun_high_s32(vqmovun_s32(vcvtnq_s32_f32(low)), vcvtnq_s32_f32(high));
    };
    generic::store<Simd>(to, vqmovn_high_u16(vqmovn_u16(halves(a, b)), halves(c, d)));
  }
};

template <MultiplyStrip* Multiply, int Rows>
struct StripWords {
  static consteval int at_once() { return kTurnWords; }
  static consteval generic::TileSize tile() { return {Rows, 1}; }
  static void multiply_strip(const generic::Tiles& tiles, int64_t rows, int64_t columns, const float* totals) {
    Multiply(tiles, rows, columns, totals);
  }
};

}  // namespace

const Kernels& neon_kernels() {
  static constexpr Kernels kTable = generic::table<Simd, StripWords<multiply_by_widening, kWideningRows>>(Isa::kNeon);
  return kTable;
}

const Kernels& dot_product_kernels() {
  static constexpr Kernels kTable = generic::table<Simd, StripWords<multiply_by_dots, kDotRows>>(Isa::kDotProduct);
  return kTable;
}

const Kernels& i8mm_kernels() {
  static constexpr Kernels kTable = generic::table<Simd, StripWords<multiply_by_matrices, kMatrixRows>>(Isa::kI8mm);
  return kTable;
}

}  // namespace hexport::arm
