// As in avx512_vnni.cpp, this and the inline assembly keep GCC 12 from moving the sums between registers.
#ifndef __clang__
#pragma GCC optimize("no-tree-coalesce-vars")
#endif

#include "core/kernels/generic/table.h"
#include "core/kernels/tables.h"
#include "core/kernels/x86/avx_vectors.h"

namespace hexport::avx_vnni {
namespace {

struct Simd : AvxVectors<Simd> {
  static constexpr int kDotWords = 1;
  static constexpr generic::TileSize kInt8Tile = kFloatTile;

  static I dot(I sum, const I* left, const I* right) {
#ifdef __AVXVNNI__
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(*left), "x"(*right));
    return sum;
#else  // Under SIMDe, in the tests.
    return reinterpret_cast<I>(_mm256_dpbusd_epi32(raw(sum), raw(*left), raw(*right)));
#endif
  }
  static I dot_word(I sum, I left, I right) { return dot(sum, &left, &right); }
};

}  // namespace

/// All but the products of bytes are AVX2's.
const Kernels& kernels() {
  static const Kernels with_dots = [] {
    Kernels table = avx2::kernels();
    table.isa = Isa::kAvxVnni;
    table.multiply_int8 = generic::multiply_int8<Simd, generic::Int8Words<Simd>>;
    table.sum_bytes = generic::sum_bytes<Simd, generic::Int8Words<Simd>>;
    table.sum_depthwise = generic::sum_depthwise<Simd>;
    table.multiply_int8_row = generic::multiply_row<Simd, generic::Int8Stream>;
    table.multiply_int4_row = generic::multiply_row<Simd, generic::Int4Stream>;
    return table;
  }();
  return with_dots;
}

}  // namespace hexport::avx_vnni
