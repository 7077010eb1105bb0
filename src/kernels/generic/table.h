#pragma once

#include "kernels/generic/attention.h"
#include "kernels/generic/product.h"

namespace hexport::generic {

template <class S>
consteval Kernels table(Isa isa) {
  return {.isa = isa,
          .pack = pack<S>,
          .multiply_f32 = multiply<S, FloatWords<S>>,
          .quantize_row = quantize_row<S>,
          .multiply_int8 = multiply<S, Int8Words<S>>,
          .attend = attend<S>,
          .transpose = transpose<S>,
          .activate = activate<S>,
          .combine = combine<S>,
          .normalize = normalize<S>,
          .softmax = softmax<S>,
          .rotate = rotate<S>};
}

}  // namespace hexport::generic
