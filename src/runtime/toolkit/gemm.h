#pragma once

#include "core/kernels/kernels.h"

namespace hexport::toolkit {

/// So many products of differences of up to 255 fit 32 bits.
inline constexpr int64_t kMaxGemmDepth = 32768;

/// Row-major codes, each of which stands for itself less the zero point.
struct CodeMatrix {
  const int8_t* codes;
  int64_t rows, columns;
  int32_t zero_point = 0;
};

/// Writes left x right, [left.rows, right.columns], exactly and for any codes. The depth is at most kMaxGemmDepth, and
/// the zero points are codes themselves.
void gemm(const Kernels& kernels, const CodeMatrix& left, const CodeMatrix& right, int32_t* out);

}  // namespace hexport::toolkit
