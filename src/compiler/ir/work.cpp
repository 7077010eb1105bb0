#include "compiler/ir/work.h"

#include "compiler/ir/layer.h"
#include "core/ops/attention.h"
#include "core/ops/call.h"
#include "core/ops/product.h"

namespace hexport {

bool is_heavy(const Graph& graph, const Node& node) {
  constexpr int64_t kFewWeights = 16;
  if (node.op.is<Linear>()) return graph[node.inputs[1]].type.count() > kFewWeights;
  return is_layer(node) || node.op.is<MatMul>() || node.op.is<Attention>() || node.op.is<Call>() || node.op.is<Part>();
}

double count_multiplications(const Graph& graph) {
  double total = 0;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    const auto results = static_cast<double>(node.type.count());
    const auto operand = [&](size_t index) { return graph[node.inputs[index]].type.shape; };
    if (is_layer(node)) total += results * operand(1).count_after(0);
    if (node.op.is<MatMul>()) total += results * operand(0)[-1];
    if (node.op.is<Attention>()) total += 2 * results * operand(1)[1];
  }
  return total;
}

}  // namespace hexport
