#include "runtime/toolkit/dense.h"

#include "core/kernels/bounded.h"
#include "core/steps/quantize_rows.h"
#include "support/common/failure.h"

namespace hexport::toolkit {

Dense::Dense(const Kernels& kernels, const View& weights, Span<const float> bias, Activation activation)
    : kernels_(kernels),
      inputs_(weights.shape[1]),
      op_{.columns = weights.shape[0], .activation = activation},
      panels_(packed_type(DType::kI8, outputs(), inputs_, /*groups=*/1)),
      scales_({DType::kF32, {2, outputs()}}) {
  if (!kernels.find_extremes(weights.as<float>(), weights.count()).finite ||
      !kernels.find_extremes(bias.data(), std::ssize(bias)).finite) {
    throw UsageError("a dense layer's weights and bias must not include NaN or infinity");
  }
  if (!bias.empty()) bias_ = Tensor({DType::kF32, {outputs()}}, Bytes::copy_of(std::as_bytes(bias)));
  std::ranges::fill(panels_.writable<int8_t>(), 0);
  std::vector<int8_t> codes(inputs_);
  for (int64_t column = 0; column < outputs(); ++column) {
    const Span<const float> own(weights.as<float>() + column * inputs_, inputs_);
    const float scale = scales_.writable()[column] = bounded_scale(own);
    round_within_bound(own, scale, codes.data());
    int8_t* first_word = &panels_.writable<int8_t>()[packed_index(panels_.type(), outputs(), column, 0)];
    scales_.writable()[outputs() + column] = static_cast<float>(place_column(codes, first_word));
  }
}

void Dense::run(const float* x, int64_t rows, float* y) const {
  constexpr int64_t kRowsAtOnce = 20 * kBlockRows;  // Makes up for a pass over the weights, and bounds the memory.
  Tensor quantized(quantized_rows_for({std::min(rows, kRowsAtOnce), inputs_}));
  Serial serial;
  for (int64_t first = 0; first < rows; first += kRowsAtOnce) {
    const int64_t count = std::min(kRowsAtOnce, rows - first);
    kernels_.quantize_rows(x + first * inputs_, count, inputs_, quantized.mutable_view().data);
    const View operands[] = {
        {quantized_rows_for({count, inputs_}), quantized.bytes().data()}, panels_.view(), scales_.view(), bias_.view()};
    const MutableView out{{DType::kF32, {count, outputs()}}, reinterpret_cast<std::byte*>(y + first * outputs())};
    PackedLinear::run(op_, Inputs(operands), out, {kernels_, serial, nullptr});
  }
}

}  // namespace hexport::toolkit
