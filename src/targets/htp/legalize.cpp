#include "targets/htp/legalize.h"

#include "graph/build.h"
#include "graph/rewrite.h"
#include "ops/normalize.h"
#include "passes/rules.h"

namespace hexport::htp {

Value expand_missing_ops(Value root) {
  const Value x = root.input(0);
  if (is(root, Unary::Function::kSilu)) return x * unary(Unary::Function::kSigmoid, x);

  // The two differ by at most 0.0005, a quarter of the error of the NPU's own 16-bit GELU on inputs within 8.
  if (is(root, Unary::Function::kGeluTanh)) return unary(Unary::Function::kGelu, x);

  if (const auto norm = root.as<Norm>()) {
    const Value gain = root.input(1), bias = root.input(2);
    if (!gain) return add_op(*norm, {x, root.graph().add_constant(Tensor::filled({x.shape()[-1]}, 1)), bias});
    // In fp16, RmsNorm with a bias passes the validator and gives wrong answers.
    if (!norm->center && bias) return add_op(*norm, {x, gain}) + bias;
  }
  return {};
}

Graph legalize(Graph graph) {
  rewrite(graph, {fold_constants, expand_rope, expand_missing_ops});
  graph = fold_tokens(graph);
  rewrite(graph, {fold_constants, merge_layout_ops});
  return graph;
}

}  // namespace hexport::htp
