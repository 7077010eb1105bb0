#pragma once

#include "support/common/tensor.h"

namespace hexport {

/// A head of 4-bit weights is enough to tell the likely tokens from the rest. This computes the logits of those again,
/// from what the head read and the exact table [vocabulary, width] that it is tied to.
void rescore_likeliest(Span<float> logits, Span<const float> head_input, const Tensor& table);

}  // namespace hexport
