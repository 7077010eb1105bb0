#pragma once

#include <immintrin.h>

#include "core/kernels/generic/vector.h"

namespace hexport {

/// All of a 256-bit instruction set but its int8 product. It is a template of `S` for the reason in generic/vector.h.
template <class S>
struct AvxVectors {  // NOLINT(bugprone-crtp-constructor-accessibility): it is never constructed.
  using F = float __attribute__((vector_size(32)));
  using I = uint32_t __attribute__((vector_size(32)));
  static constexpr int kLanes = 8;
  static constexpr generic::TileSize kFloatTile{6, 1};  // 12 sums, 2 weights and 1 input, of 16 registers.

  static F fma(F a, F b, F c) { return _mm256_fmadd_ps(a, b, c); }
  static F to_float(I value) { return _mm256_cvtepi32_ps(raw(value)); }
  static F load_part(const float* from, int64_t count) { return _mm256_maskload_ps(from, first_lanes(count)); }
  static void store_part(float* to, F value, int64_t count) { _mm256_maskstore_ps(to, first_lanes(count), value); }

  static I load_bytes(const std::byte* from) { return reinterpret_cast<I>(_mm256_cvtepu8_epi32(_mm_loadu_si64(from))); }
  static void store_low_bytes(std::byte* to, I value) {
    const __m256i halves = _mm256_shuffle_epi8(raw(value), _mm256_set1_epi32(0x0C080400));
    _mm_storeu_si64(to, _mm_unpacklo_epi32(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1)));
  }
  static void store_codes(std::byte* to, F a, F b, F c, F d) {
    const __m256i bytes = _mm256_packus_epi16(_mm256_packs_epi32(_mm256_cvtps_epi32(a), _mm256_cvtps_epi32(b)),
                                              _mm256_packs_epi32(_mm256_cvtps_epi32(c), _mm256_cvtps_epi32(d)));
    generic::store<S>(to, _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
  }
  static void store_codes(std::byte* to, F value) {
    const __m256i whole = _mm256_cvtps_epi32(value);
    const __m128i halves = _mm_packs_epi32(_mm256_castsi256_si128(whole), _mm256_extracti128_si256(whole, 1));
    _mm_storeu_si64(to, _mm_packus_epi16(halves, halves));
  }

  /// Each half of a vector is unpacked apart, so the halves are put in order only as they are stored.
  static void stack_vectors(const std::byte* const* rows, int64_t at, std::byte* to) {
    const auto row = [&](int index) { return raw(generic::load<S, I>(rows[index] + at)); };
    const auto stack = [](__m256i upper, __m256i lower, std::byte* words) {
      const __m256i first = _mm256_unpacklo_epi16(upper, lower), second = _mm256_unpackhi_epi16(upper, lower);
      generic::store<S>(words, _mm256_inserti128_si256(first, _mm256_castsi256_si128(second), 1));
      generic::store<S>(words + kLineBytes, _mm256_permute2x128_si256(first, second, 0x31));
    };
    const __m256i a = row(0), b = row(1), c = row(2), d = row(3);
    stack(_mm256_unpacklo_epi8(a, b), _mm256_unpacklo_epi8(c, d), to);
    stack(_mm256_unpackhi_epi8(a, b), _mm256_unpackhi_epi8(c, d), to + sizeof a);
  }

 protected:
  static __m256i raw(I value) { return reinterpret_cast<__m256i>(value); }

 private:
  static __m256i first_lanes(int64_t count) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32(static_cast<int>(count)), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
  }
};

}  // namespace hexport
