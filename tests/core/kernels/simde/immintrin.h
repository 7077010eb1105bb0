#pragma once

// Stands in for the compiler's header of this name, so that x86's kernels compile to portable code.

#define SIMDE_NO_NATIVE
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx2.h>
#include <simde/x86/avx512/dpbusd.h>
#include <simde/x86/avx512/packs.h>
#include <simde/x86/avx512/packus.h>
#include <simde/x86/avx512/unpackhi.h>
#include <simde/x86/avx512/unpacklo.h>

#include <cstdint>
#include <cstring>

// What SIMDe 0.7.4 lacks, or does inexactly: it rounds a fused multiply-add twice, and loads the lanes that a mask
// hides.

namespace {

template <class Vector>
Vector fused_lanes(Vector a, Vector b, Vector c) {
  for (size_t lane = 0; lane < sizeof c / sizeof c[0]; ++lane) c[lane] = __builtin_fmaf(a[lane], b[lane], c[lane]);
  return c;
}

template <class To, class From>
void convert_lanes(unsigned mask, const void* from, void* to) {
  for (size_t lane = 0; mask >> lane != 0; ++lane) {
    if ((mask >> lane & 1) == 0) continue;
    From source;
    std::memcpy(&source, static_cast<const From*>(from) + lane, sizeof source);
    const auto result = static_cast<To>(source);
    std::memcpy(static_cast<To*>(to) + lane, &result, sizeof result);
  }
}

template <class Vector, class To, class From>
Vector lanes_or_zeros(unsigned mask, const void* from) {
  Vector vector{};
  convert_lanes<To, From>(mask, from, &vector);
  return vector;
}

template <class Integers, class Floats>
Integers rounded_lanes(unsigned mask, Floats floats) {
  for (size_t lane = 0; lane < sizeof floats / sizeof floats[0]; ++lane) floats[lane] = __builtin_rintf(floats[lane]);
  return lanes_or_zeros<Integers, int32_t, float>(mask, &floats);
}

}  // namespace

#undef _mm256_fmadd_ps
#undef _mm256_maskload_ps
#undef _mm512_fmadd_ps
#define __mmask16 simde__mmask16
#define _mm256_fmadd_ps fused_lanes
#define _mm512_fmadd_ps fused_lanes
#define _mm256_maskload_ps(from, mask) \
  lanes_or_zeros<__m256, float, float>(_mm256_movemask_ps(_mm256_castsi256_ps(mask)), from)
#define _mm512_maskz_cvtps_epi32 rounded_lanes<__m512i>
#define _mm512_maskz_loadu_ps lanes_or_zeros<__m512, float, float>
#define _mm512_mask_storeu_ps(to, mask, value) convert_lanes<float, float>(mask, &(value), to)
#define _mm512_maskz_cvtepu8_epi32(mask, bytes) lanes_or_zeros<__m512i, uint32_t, uint8_t>(mask, &(bytes))
#define _mm512_mask_cvtepi32_storeu_epi8(to, mask, value) \
  [&](const __m512i lanes) { convert_lanes<uint8_t, uint32_t>(mask, &lanes, to); }(value)
