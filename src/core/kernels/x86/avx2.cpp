#include "core/kernels/generic/table.h"
#include "core/kernels/tables.h"
#include "core/kernels/x86/avx_vectors.h"

namespace hexport::avx2 {
namespace {

struct Simd : AvxVectors<Simd> {
  static constexpr int kDotWords = 2;
  static constexpr generic::TileSize kInt8Tile{4, 1};  // 8 sums, 4 weights, 2 inputs and 2 products.

  static I in_pairs(I codes, I weights) { return reinterpret_cast<I>(_mm256_maddubs_epi16(raw(codes), raw(weights))); }
  static I add_halves(I a, I b) { return reinterpret_cast<I>(_mm256_add_epi16(raw(a), raw(b))); }
  static I widened(I halves) { return reinterpret_cast<I>(_mm256_madd_epi16(raw(halves), _mm256_set1_epi16(1))); }

  /// Exact in 16 bits because the weights keep to kMaxGroupTotal, which also lets two words share one widening.
  static I dot(I sum, const I* left, const I* right) {
    return sum + widened(add_halves(in_pairs(left[0], right[0]), in_pairs(left[1], right[1])));
  }
  static I dot_word(I sum, I left, I right) { return sum + widened(in_pairs(left, right)); }

  /// `dot` for a row of a panel, which leaves its products in `lagging`, and adds those of the row before to `sums`.
  /// Each instruction waits for the one before it in `dot`, and too many that wait fill a Zen core's scheduler.
  static void dot_with_lag(I* sums, I (&lagging)[2], const I (&left)[2], const I (&right)[2][2]) {
    const I before[] = {in_turn(widened(lagging[0])), in_turn(widened(lagging[1]))};
    const I first[] = {in_turn(in_pairs(left[0], right[0][0])), in_turn(in_pairs(left[0], right[1][0]))};
    const I second[] = {in_turn(in_pairs(left[1], right[0][1])), in_turn(in_pairs(left[1], right[1][1]))};
    sums[0] = in_turn(sums[0] + before[0]), sums[1] = in_turn(sums[1] + before[1]);
    lagging[0] = in_turn(add_halves(first[0], second[0])), lagging[1] = in_turn(add_halves(first[1], second[1]));
  }
  static void end_lag(I* sums, const I (&lagging)[2]) {
    sums[0] += widened(lagging[0]), sums[1] += widened(lagging[1]);
  }

  /// Keeps the compiler from computing a value later than it is written.
  static I in_turn(I value) {
    asm volatile("" : : "x"(value));
    return value;
  }
};

}  // namespace

const Kernels& kernels() {
  static constexpr Kernels kTable = generic::table<Simd>(Isa::kAvx2);
  return kTable;
}

}  // namespace hexport::avx2
