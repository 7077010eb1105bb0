#pragma once

// Between numbers and the unsigned codes of a decoder's tensors. Each fails if the tensor does not suit.

#include "runtime/qnn/spec.h"
#include "support/common/tensor.h"

namespace hexport {

void expect_tensor(const qnn::TensorSpec& tensor, bool holds);

/// u8 or u16.
DType code_type(const qnn::TensorSpec& tensor);

/// Genie rounds down. RoPE's tables do too, so that both give the same logits.
enum class CodeRounding : uint8_t { kDown, kNearest };

Tensor codes_for(const qnn::TensorSpec& tensor, Tensor values, CodeRounding rounding = CodeRounding::kDown);

/// For `width` new tokens, which see each other causally, and the `past` slots from `first` on. Each sees at most
/// `window` tokens.
Tensor mask_codes(const qnn::TensorSpec& mask, int64_t width, int64_t first, int64_t past, int64_t window);

/// The numbers in one row of these codes, which must be so many.
Tensor row_of_codes(const qnn::TensorSpec& tensor, const Tensor& codes, int64_t row, int64_t count);

}  // namespace hexport
