#include "compiler/ir/edges.h"
#include "compiler/ir/layer.h"
#include "compiler/pipeline/made_up_data.h"
#include "compiler/pipeline/tuning/choices.h"
#include "compiler/quant/moments.h"
#include "core/ops/elementwise.h"
#include "core/ops/layout.h"
#include "core/ops/normalize.h"
#include "core/ops/product.h"

namespace hexport {
namespace {

bool forgets_units(const Op& op) {
  using enum Unary::Function;
  return op.is<Norm>() || op.is<Softmax>() || op == Op(Unary{kTanh}) || op == Op(Unary{kSigmoid});
}

bool takes_raw_units(const Graph& graph, NodeId layer) {
  constexpr float kUnlike = 12;    // A column this much smaller than another keeps three bits of its eight.
  constexpr float kLargeBias = 8;  // Trained layers give results near 1, so this cancels an offset.
  const Node& node = graph[layer];
  const Tensor weights = graph[node.inputs[1]].tensor(), bias = bias_of(graph, layer);
  std::vector<Moments> columns(weights.shape()[-1]);
  for (size_t at = 0; const float weight : weights.values()) columns[at++ % columns.size()].add(weight);
  std::vector<float> sizes;
  for (const Moments& column : columns) {
    if (column.squares > 0) sizes.push_back(static_cast<float>(std::sqrt(column.mean_square())));
  }
  Moments shifts;
  for (const float shift : bias.values()) shifts.add(shift);
  return shifts.mean_square() > kLargeBias * kLargeBias ||
         (!sizes.empty() && std::ranges::max(sizes) > kUnlike * std::ranges::min(sizes));
}

}  // namespace

std::vector<NodeId> layers_with_raw_units(const Graph& graph) {
  const std::vector<bool> entrance = find_entrance(graph);
  const auto is_raw = [&](NodeId id) { return entrance[id] && graph[id].role != Node::Role::kConstant; };
  std::vector<NodeId> layers;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!is_plain_layer(graph, id)) continue;
    const Node& read = graph[graph[id].inputs[0]];
    const bool is_first =
        entrance[graph[id].inputs[0]] || (read.op.is<Concat>() && std::ranges::any_of(read.inputs, is_raw));
    if (is_first && graph[graph[id].inputs[1]].type.count() > 0 && takes_raw_units(graph, id)) layers.push_back(id);
  }
  return layers;
}

std::vector<NodeId> layers_with_raw_columns(const Graph& graph) {
  constexpr int64_t kManyColumns = 512;  // So many are a flattened picture or an embedding, and most of the weights.
  std::vector<bool> raw(graph.size());
  std::vector<NodeId> layers;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    const auto is_raw = [&](NodeId input) -> bool { return input != kNoNode && raw[input]; };
    if (node.role == Node::Role::kInput) raw[id] = is_float(node.type.dtype) && !picture_axis(node.type.shape);
    if (node.op.has(kLight) && !forgets_units(node.op)) raw[id] = std::ranges::any_of(node.inputs, is_raw);
    if (!is_layer(node) || !is_raw(node.inputs[0]) || graph[node.inputs[0]].type.shape[-1] >= kManyColumns) continue;
    layers.push_back(id);
    raw[id] = node.op.is<Linear>();  // It need not cancel an offset, as a picture's filters would.
  }
  return layers;
}

}  // namespace hexport
