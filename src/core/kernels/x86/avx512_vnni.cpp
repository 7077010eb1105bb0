// Otherwise GCC 12 moves some of an int8 tile's sums between registers in each turn of its loop, on the ports that
// multiply.
#ifndef __clang__
#pragma GCC optimize("no-tree-coalesce-vars")
#endif

#include <immintrin.h>

#include "core/kernels/generic/table.h"
#include "core/kernels/tables.h"

namespace hexport::avx512_vnni {
namespace {

struct Simd {
  using F = float __attribute__((vector_size(64)));
  using I = uint32_t __attribute__((vector_size(64)));
  static constexpr int kLanes = 16;
  static constexpr int kDotWords = 1;
  static constexpr generic::TileSize kFloatTile{6, 4};  // 24 sums, 4 weights and 1 input, of 32 registers.
  static constexpr generic::TileSize kInt8Tile{6, 4};

  static F fma(F a, F b, F c) { return _mm512_fmadd_ps(a, b, c); }
  static F to_float(I value) { return __builtin_convertvector(reinterpret_cast<Signed>(value), F); }
  static F load_part(const float* from, int64_t count) { return _mm512_maskz_loadu_ps(first_lanes(count), from); }
  static void store_part(float* to, F value, int64_t count) { _mm512_mask_storeu_ps(to, first_lanes(count), value); }
  static I load_bytes(const std::byte* from) {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(from));
    return reinterpret_cast<I>(_mm512_maskz_cvtepu8_epi32(first_lanes(kLanes), bytes));
  }
  static void store_low_bytes(std::byte* to, I value) {
    _mm512_mask_cvtepi32_storeu_epi8(to, first_lanes(kLanes), raw(value));
  }
  static void store_codes(std::byte* to, F a, F b, F c, F d) {
    const auto rounded = [](F value) { return _mm512_maskz_cvtps_epi32(first_lanes(kLanes), value); };
    const __m512i bytes =
        _mm512_packus_epi16(_mm512_packs_epi32(rounded(a), rounded(b)), _mm512_packs_epi32(rounded(c), rounded(d)));
    const auto words = reinterpret_cast<I>(bytes);
    generic::store<Simd>(to,
                         __builtin_shufflevector(words, words, 0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15));
  }

  static I dot(I sum, const I* left, const I* right) {
#ifdef __AVX512VNNI__
    // With the intrinsic, GCC 12 copies every sum to another register and back in each turn of the loop.
    asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(*left), "v"(*right));
    return sum;
#else  // Under SIMDe, in the tests.
    return reinterpret_cast<I>(_mm512_dpbusd_epi32(raw(sum), raw(*left), raw(*right)));
#endif
  }
  static I dot_word(I sum, I left, I right) { return dot(sum, &left, &right); }

  /// Each quarter of a vector is unpacked apart, so the rows' words are first put where that leaves them in order.
  static void stack_vectors(const std::byte* const* rows, int64_t at, std::byte* to) {
    const auto row = [&](int index) {
      const I words = generic::load<Simd, I>(rows[index] + at);
      return raw(__builtin_shufflevector(words, words, 0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15));
    };
    const auto stack = [](__m512i upper, __m512i lower, std::byte* words) {
      generic::store<Simd>(words, _mm512_unpacklo_epi16(upper, lower));
      generic::store<Simd>(words + sizeof upper, _mm512_unpackhi_epi16(upper, lower));
    };
    const __m512i a = row(0), b = row(1), c = row(2), d = row(3);
    stack(_mm512_unpacklo_epi8(a, b), _mm512_unpacklo_epi8(c, d), to);
    stack(_mm512_unpackhi_epi8(a, b), _mm512_unpackhi_epi8(c, d), to + 2 * sizeof a);
  }

 private:
  using Signed = int32_t __attribute__((vector_size(64)));

  static __m512i raw(I value) { return reinterpret_cast<__m512i>(value); }
  static __mmask16 first_lanes(int64_t count) { return static_cast<__mmask16>((1u << count) - 1); }
};

}  // namespace

const Kernels& kernels() {
  static constexpr Kernels kTable = generic::table<Simd>(Isa::kAvx512Vnni);
  return kTable;
}

}  // namespace hexport::avx512_vnni
