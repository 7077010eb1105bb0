#include <cfloat>

#include "compiler/ir/build.h"
#include "compiler/ir/layer.h"
#include "compiler/quant/masks.h"
#include "compiler/targets/htp/legalize.h"
#include "core/ops/attention.h"
#include "core/ops/product.h"

namespace hexport::htp {

// Unscaled scores are the first thing to overflow fp16: queries and keys near 40 at a depth of 64 are enough.
Value tame_attention(Value root) {
  constexpr int64_t kManyKeys = 512;
  const auto attention = root.as<Attention>();
  if (!attention) return {};
  std::vector<Value> inputs = root.inputs();
  const float kept = std::max(attention->scale, 1.0f);  // A scale above 1 would only widen them.
  if (kept != attention->scale) {
    const Value scale = scalar(root, attention->scale), queries = inputs[0];
    root.graph().set_scope(queries.node().name);
    inputs[0] = queries.is<Rope>() ? add_op(Rope{}, {queries.input(0) * scale, queries.input(1), queries.input(2)})
                                   : queries * scale;
    root.graph().set_scope(root.node().name);
  }
  if (root.input(3))
    inputs[3] = add_op(Clip{kMaskedScore, FLT_MAX}, {kept == 1 ? inputs[3] : inputs[3] * scalar(root, 1 / kept)});
  // Values that a layer makes can be centred for nothing, by its bias.
  if (inputs[2].shape()[1] < kManyKeys || inputs.size() > 3 || inputs[2].shape()[2] != root.shape()[2] ||
      is_plain_linear(inputs[2])) {
    return add_op(Attention{attention->heads, kept}, inputs);
  }
  // Softmax truncates each weight, so a row of thousands loses a few percent, spread evenly over the keys. Attending to
  // the values less their mean, and adding that back, gives the lost weight to the mean instead of to nothing.
  const int64_t keys = inputs[2].shape()[1];
  const Value shares = root.graph().add_constant(Tensor::filled({1, 1, keys}, 1.0f / keys));
  const Value mean = add_op(MatMul{}, {shares, inputs[2]});  // ReduceMean would cost nearly as much as the attention.
  inputs[2] = inputs[2] - mean;
  return add_op(Attention{attention->heads, kept}, inputs) + mean;
}

}  // namespace hexport::htp
