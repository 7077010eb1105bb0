#pragma once

#include "core/ops/by_index.h"
#include "core/ops/call.h"
#include "core/ops/choose.h"
#include "core/ops/gather.h"
#include "core/ops/sample.h"
#include "core/ops/store.h"
#include "core/steps/attention.h"
#include "core/steps/byte_conv.h"
#include "core/steps/byte_images.h"
#include "core/steps/cast.h"
#include "core/steps/conv.h"
#include "core/steps/elementwise.h"
#include "core/steps/fourier.h"
#include "core/steps/int4_linear.h"
#include "core/steps/int8_attention.h"
#include "core/steps/layout.h"
#include "core/steps/mix.h"
#include "core/steps/normalize.h"
#include "core/steps/packed.h"
#include "core/steps/packed_gather.h"
#include "core/steps/pool.h"
#include "core/steps/product.h"
#include "core/steps/quantize_rows.h"
#include "core/steps/resize.h"
#include "core/steps/step.h"
#include "core/steps/widened_depthwise.h"

/// Calls STEP for each op, with the struct that runs it (see `step_of`) and every kernel that this may call. Firmware
/// links those kernels and no others, and the steps' tests run with no others.
// clang-format off
#define HEXPORT_FOR_EACH_STEP(STEP) \
  STEP(Unary, FastUnary, &Kernels::activate) \
  STEP(Binary, FastBinary, &Kernels::combine) \
  STEP(Reshape, Reshape) \
  STEP(Transpose, FastTranspose, &Kernels::transpose) \
  STEP(Slice, FastSlice, &Kernels::copy_runs) \
  STEP(Concat, FastConcat, &Kernels::copy_runs) \
  STEP(Linear, FastLinear, &Kernels::pack, &Kernels::multiply_f32) \
  STEP(MatMul, FastMatMul, &Kernels::pack, &Kernels::multiply_f32) \
  STEP(Conv, FastConv, &Kernels::pack, &Kernels::copy_runs, &Kernels::multiply_f32, &Kernels::convolve_depthwise) \
  STEP(Norm, FastNorm, &Kernels::normalize) \
  STEP(Softmax, FastSoftmax, &Kernels::softmax) \
  STEP(Attention, FastAttention, &Kernels::attend, &Kernels::attend_token) \
  STEP(Rope, FastRope, &Kernels::rotate) \
  STEP(Store, Store) \
  STEP(Resize, FastResize, &Kernels::interpolate) \
  STEP(Cast, Cast) \
  STEP(Quantize, FastQuantize, &Kernels::encode_bytes) \
  STEP(Dequantize, FastDequantize, &Kernels::decode_bytes) \
  STEP(Call, Call) \
  STEP(Part, Part) \
  STEP(Clip, FastClip, &Kernels::activate) \
  STEP(Select, Select) \
  STEP(Broadcast, Broadcast) \
  STEP(Pad, Pad) \
  STEP(Gather, Gather) \
  STEP(Reduce, FastReduce, &Kernels::pool_largest, &Kernels::pool_sum) \
  STEP(Pool, FastPool, &Kernels::pool_largest, &Kernels::pool_sum) \
  STEP(TopK, TopK) \
  STEP(FindTrue, FindTrue) \
  STEP(Suppress, Suppress) \
  STEP(GatherElements, GatherElements) \
  STEP(Scatter, Scatter) \
  STEP(Shorten, Shorten) \
  STEP(GridSample, GridSample) \
  STEP(RoiAlign, RoiAlign) \
  STEP(GroupNorm, FastGroupNorm, &Kernels::combine) \
  STEP(PRelu, PRelu) \
  STEP(Fourier, FastFourier) \
  STEP(QuantizeRows, QuantizeRows, &Kernels::quantize_rows) \
  STEP(PackedLinear, PackedLinear, &Kernels::multiply_f32, &Kernels::multiply_int8, &Kernels::multiply_int8_row, \
       &Kernels::quantize_rows, &Kernels::dequantize_rows) \
  STEP(PackedConv, PackedConv, &Kernels::find_extremes, &Kernels::quantize, &Kernels::copy_runs, \
       &Kernels::multiply_f32, &Kernels::multiply_int8, &Kernels::convolve_depthwise, &Kernels::winograd_input, \
       &Kernels::sum_f32, &Kernels::winograd_output, &Kernels::combine, &Kernels::activate) \
  STEP(Int8Attention, Int8Attention, &Kernels::pool_sum, &Kernels::combine, &Kernels::pack, &Kernels::quantize_panels, \
       &Kernels::quantize_rows, &Kernels::multiply_f32, &Kernels::multiply_int8, &Kernels::weigh_exactly, \
       &Kernels::weigh_scores) \
  STEP(QuantizedNorm, QuantizedNorm, &Kernels::normalize, &Kernels::quantize_rows) \
  STEP(Mix, Mix, &Kernels::normalize, &Kernels::combine, &Kernels::hadamard, &Kernels::quantize_rows) \
  STEP(Int4Linear, Int4Linear, &Kernels::multiply_int4_row, &Kernels::expand_int4, &Kernels::multiply_int8) \
  STEP(PackedGather, PackedGather) \
  STEP(ByteConv, ByteConv, &Kernels::copy_runs, &Kernels::sum_bytes, &Kernels::stack_rows, &Kernels::sum_depthwise, \
       &Kernels::finish_sums) \
  STEP(ToBytes, ToBytes, &Kernels::combine, &Kernels::finish_sums) \
  STEP(BytePool, BytePool, &Kernels::pool_bytes) \
  STEP(WidenedDepthwise, WidenedDepthwise, &Kernels::multiply_f32, &Kernels::multiply_int8, \
       &Kernels::convolve_depthwise, &Kernels::combine, &Kernels::activate)
// clang-format on
