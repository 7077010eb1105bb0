#include "compiler/ir/layer.h"

#include "core/ops/conv.h"
#include "core/ops/product.h"

namespace hexport {

bool is_layer(const Node& node) { return node.op.is<Linear>() || node.op.is<Conv>(); }

bool is_depthwise(const Graph& graph, const Node& node) {
  const auto conv = node.op.as<Conv>();
  return conv && conv->groups > 1 && conv->groups == node.type.shape[3] && graph[node.inputs[1]].type.shape[3] == 1;
}

bool is_plain_layer(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  return is_layer(node) && std::all_of(node.inputs.begin() + 1, node.inputs.end(), [&](NodeId input) {
           return graph[input].role == Node::Role::kConstant && !graph[input].encoding;
         });
}

bool is_plain_linear(const Graph& graph, NodeId id) { return graph[id].op.is<Linear>() && is_plain_layer(graph, id); }

bool is_pointwise(Value value) {
  if (!value || !is_plain_layer(value.graph(), value.id())) return false;
  return value.is<Linear>() || (value.op() == Op(Conv{}) && value.input(1).shape().part(1, 3).count() == 1);
}

Tensor bias_of(const Graph& graph, NodeId layer) {
  const Node& node = graph[layer];
  return node.inputs.size() > 2 ? graph[node.inputs[2]].tensor() : Tensor::filled({node.type.shape[-1]}, 0);
}

}  // namespace hexport
