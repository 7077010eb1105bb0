#pragma once

#include "core/kernels/generic/attention.h"
#include "core/kernels/generic/depthwise.h"
#include "core/kernels/generic/depthwise_bytes.h"
#include "core/kernels/generic/finish_sums.h"
#include "core/kernels/generic/hadamard.h"
#include "core/kernels/generic/int8_attention.h"
#include "core/kernels/generic/pixels.h"
#include "core/kernels/generic/product.h"
#include "core/kernels/generic/quantize.h"
#include "core/kernels/generic/row_product.h"
#include "core/kernels/generic/token_attention.h"
#include "core/kernels/generic/winograd.h"

namespace hexport::generic {

template <class S, class Int8 = Int8Words<S>>
consteval Kernels table(Isa isa) {
  return {.isa = isa,
          .pack = pack<S>,
          .multiply_f32 = multiply_f32<S>,
          .sum_f32 = sum_f32<S>,
          .quantize_rows = quantize_rows<S>,
          .dequantize_rows = dequantize_rows<S>,
          .multiply_int8 = multiply_int8<S, Int8>,
          .sum_bytes = sum_bytes<S, Int8>,
          .sum_depthwise = sum_depthwise<S>,
          .finish_sums = finish_sums<S>,
          .stack_rows = stack_rows<S>,
          .pool_bytes = pool_bytes<S>,
          .multiply_int8_row = multiply_row<S, Int8Stream>,
          .multiply_int4_row = multiply_row<S, Int4Stream>,
          .expand_int4 = expand_int4<S>,
          .hadamard = hadamard<S>,
          .find_extremes = find_extremes<S>,
          .quantize = quantize<S>,
          .encode_bytes = encode_bytes<S>,
          .decode_bytes = decode_bytes<S>,
          .copy_runs = copy_runs<S>,
          .convolve_depthwise = convolve_depthwise<S>,
          .winograd_input = winograd_input<S>,
          .winograd_output = winograd_output<S>,
          .pool_largest = pool_largest<S>,
          .pool_sum = pool_sum<S>,
          .interpolate = interpolate<S>,
          .attend = attend<S>,
          .attend_token = attend_token<S>,
          .quantize_panels = quantize_panels<S>,
          .weigh_exactly = weigh_exactly<S>,
          .weigh_scores = weigh_scores<S>,
          .transpose = transpose<S>,
          .activate = activate<S>,
          .combine = combine<S>,
          .normalize = normalize<S>,
          .softmax = softmax<S>,
          .rotate = rotate<S>};
}

}  // namespace hexport::generic
