#include <cfloat>

#include "graph/build.h"
#include "ops/attention.h"
#include "targets/htp/legalize.h"

namespace hexport::htp {

// Unscaled scores are the first thing to overflow fp16: queries and keys near 40 at a depth of 64 are enough.
Value tame_attention(Value root) {
  constexpr float kMasked = -1e4f;  // As good as minus infinity to Softmax, and it leaves fp16 room to add a score.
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
    inputs[3] = add_op(Clip{kMasked, FLT_MAX}, {kept == 1 ? inputs[3] : inputs[3] * scalar(root, 1 / kept)});
  return add_op(Attention{attention->heads, kept}, inputs);
}

}  // namespace hexport::htp
