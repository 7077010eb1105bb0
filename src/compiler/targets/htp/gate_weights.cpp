#include "compiler/ir/build.h"
#include "compiler/ir/layer.h"
#include "compiler/targets/htp/legalize.h"
#include "core/ops/product.h"

namespace hexport::htp {

// Squeeze-and-excitation scales each channel of an image. A layer has fewer weights to scale than a large image has
// elements, though weights that are computed cost more to use, and leave the bias a pass of its own.
Value gate_weights(Value root) {
  constexpr int64_t kLeastPixelsForAnOutput = 24, kLeastNarrowing = 3;
  const Value gated = root.input(0);
  if (!is_pointwise(root) || root.rank() != 4 || !is(gated, Binary::Function::kMultiply) || gated.uses() != 1)
    return {};
  const int64_t channels = gated.shape()[3], outputs = root.shape()[3];
  if (root.shape().part(1, 3).count() < kLeastPixelsForAnOutput * outputs || channels < kLeastNarrowing * outputs)
    return {};
  for (const int side : {0, 1}) {
    const Value gate = gated.input(side), image = gated.input(1 - side);
    if (gate.shape() != Shape{root.shape()[0], 1, 1, channels} || image.shape() != gated.shape()) continue;
    const Value product = add_op(MatMul{true}, {image, reshape(root.input(1), {1, 1, outputs, channels}) * gate});
    return root.input(2) ? product + root.input(2) : product;
  }
  return {};
}

}  // namespace hexport::htp
