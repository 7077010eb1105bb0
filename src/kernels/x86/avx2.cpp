#include <immintrin.h>

#include "kernels/generic/table.h"
#include "kernels/tables.h"

namespace hexport::avx2 {
namespace {

struct Simd {
  using F = float __attribute__((vector_size(32)));
  using I = uint32_t __attribute__((vector_size(32)));
  static constexpr int kLanes = 8;
  static constexpr int kDotWords = 2;
  static constexpr generic::TileSize kFloatTile{6, 1};  // 12 sums, 2 weights and 1 input, of 16 registers.
  static constexpr generic::TileSize kInt8Tile{4, 1};   // 8 sums, 4 weights, 2 inputs and 2 products.

  static F fma(F a, F b, F c) { return _mm256_fmadd_ps(a, b, c); }
  static F to_float(I value) { return _mm256_cvtepi32_ps(raw(value)); }
  static F load_part(const float* from, int64_t count) { return _mm256_maskload_ps(from, first_lanes(count)); }
  static void store_part(float* to, F value, int64_t count) { _mm256_maskstore_ps(to, first_lanes(count), value); }

  static I load_bytes(const std::byte* from) { return reinterpret_cast<I>(_mm256_cvtepu8_epi32(_mm_loadu_si64(from))); }
  static void store_low_bytes(std::byte* to, I value) {
    const __m256i halves = _mm256_shuffle_epi8(raw(value), _mm256_set1_epi32(0x0C080400));
    _mm_storeu_si64(to, _mm_unpacklo_epi32(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1)));
  }

  /// Exact in 16 bits because the weights keep to kMaxGroupTotal, which also lets two words share one widening.
  static I dot(I sum, const I* left, const I* right) {
    const __m256i groups = _mm256_add_epi16(_mm256_maddubs_epi16(raw(left[0]), raw(right[0])),
                                            _mm256_maddubs_epi16(raw(left[1]), raw(right[1])));
    return sum + reinterpret_cast<I>(_mm256_madd_epi16(groups, _mm256_set1_epi16(1)));
  }

 private:
  static __m256i raw(I value) { return reinterpret_cast<__m256i>(value); }
  static __m256i first_lanes(int64_t count) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32(static_cast<int>(count)), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
  }
};

}  // namespace

const Kernels& kernels() {
  static constexpr Kernels kTable = generic::table<Simd>(Isa::kAvx2);
  return kTable;
}

}  // namespace hexport::avx2
