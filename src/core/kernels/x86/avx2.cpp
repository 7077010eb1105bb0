#include "core/kernels/generic/table.h"
#include "core/kernels/tables.h"
#include "core/kernels/x86/avx_vectors.h"

namespace hexport::avx2 {
namespace {

struct Simd : AvxVectors<Simd> {
  static constexpr int kDotWords = 2;
  static constexpr generic::TileSize kInt8Tile{4, 1};  // 8 sums, 4 weights, 2 inputs and 2 products.

  /// Exact in 16 bits because the weights keep to kMaxGroupTotal, which also lets two words share one widening.
  static I dot(I sum, const I* left, const I* right) {
    const __m256i groups = _mm256_add_epi16(_mm256_maddubs_epi16(raw(left[0]), raw(right[0])),
                                            _mm256_maddubs_epi16(raw(left[1]), raw(right[1])));
    return sum + reinterpret_cast<I>(_mm256_madd_epi16(groups, _mm256_set1_epi16(1)));
  }
  static I dot_word(I sum, I left, I right) {
    const __m256i pairs = _mm256_maddubs_epi16(raw(left), raw(right));
    return sum + reinterpret_cast<I>(_mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
  }
};

}  // namespace

const Kernels& kernels() {
  static constexpr Kernels kTable = generic::table<Simd>(Isa::kAvx2);
  return kTable;
}

}  // namespace hexport::avx2
