#include "kernels/generic/table.h"
#include "kernels/tables.h"

namespace hexport::portable {
namespace {

struct Simd {
  using F = float;
  using I = uint32_t;
  static constexpr int kLanes = 1;
  static constexpr int kDotWords = 1;
  static constexpr generic::TileSize kFloatTile{1, 1};  // A line is already 16 sums.
  static constexpr generic::TileSize kInt8Tile{1, 1};

  static F fma(F a, F b, F c) { return __builtin_fmaf(a, b, c); }
  static F to_float(I value) { return static_cast<F>(static_cast<int32_t>(value)); }
  static F load_part(const float* from, int64_t /*count*/) { return *from; }
  static void store_part(float* to, F value, int64_t /*count*/) { *to = value; }
  static I load_bytes(const std::byte* from) { return static_cast<I>(*from); }
  static void store_low_bytes(std::byte* to, I value) { *to = static_cast<std::byte>(value); }

  static I dot(I sum, const I* left, const I* right) {
#pragma GCC unroll 4
    for (int shift = 0; shift < 32; shift += 8) {
      sum += static_cast<uint8_t>(*left >> shift) * static_cast<int8_t>(*right >> shift);
    }
    return sum;
  }
};

}  // namespace

const Kernels& kernels() {
  static constexpr Kernels kTable = generic::table<Simd>(Isa::kScalar);
  return kTable;
}

}  // namespace hexport::portable
