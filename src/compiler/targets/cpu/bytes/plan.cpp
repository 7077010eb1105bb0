#include "compiler/targets/cpu/bytes/plan.h"

#include "compiler/ir/layer.h"
#include "core/ops/conv.h"
#include "core/ops/layout.h"
#include "core/ops/pool.h"
#include "core/ops/resize.h"
#include "core/steps/elementwise.h"

namespace hexport::cpu {
namespace {

bool suits_bytes(const Graph& graph, NodeId id) {
  constexpr int64_t kLeastGroupChannels = 8;  // Narrower groups are faster in f32, where several share a panel.
  constexpr int64_t kWidestWindow = 256;
  const Node& node = graph[id];
  const std::optional<Conv> conv = node.op.as<Conv>();
  if (!conv || !is_plain_layer(graph, id) || node.type.count() == 0) return false;
  const Shape &weights = graph[node.inputs[1]].type.shape, &image = graph[node.inputs[0]].type.shape;
  // Calibration sees too few values of a single pixel to know their range, and a signal's loudness has no bound.
  if (std::min(image[1], image[2]) <= 1 || weights.count() == 0 || weights.count_after(0) > kMaxInt8Depth) return false;
  if (!is_depthwise(graph, node)) return conv->groups == 1 || weights[3] >= kLeastGroupChannels;
  return weights[1] < kPanelColumns &&
         weights[2] * conv->window.dilations[1] + conv->window.strides[1] <= kWidestWindow;
}

std::optional<Activation> activation_by(const Op& op) {
  if (const auto clip = op.as<Clip>()) return activation_of(*clip);
  const auto unary = op.as<Unary>();
  if (unary && unary->function == Unary::Function::kRelu) return activation_of(Clip{0, HUGE_VALF});
  return unary ? activation_of(unary->function) : std::nullopt;
}

class Planner {
 public:
  Planner(const Graph& graph, std::set<NodeId> convs)
      : graph_(graph), convs_(std::move(convs)), from_conv_(graph.size()) {
    for (NodeId id = 0; id < graph.size(); ++id) {
      const Node& node = graph[id];
      if (convs_.contains(id)) fusions_[id] = {id};
      for (const NodeId input : node.inputs) {
        if (!fusions_.contains(id) && fusions_.contains(input) && graph.uses(input) == 1) extend(input, id);
      }
      const auto is_from_conv = [&](NodeId input) { return from_conv_[input]; };
      from_conv_[id] = fusions_.contains(id) || (passes_bytes(node) && std::ranges::any_of(node.inputs, is_from_conv));
    }
  }

  /// Those that read another's result, or whose result another reads.
  std::set<NodeId> with_neighbours() const {
    std::vector<bool> reaches_conv(graph_.size());
    std::set<NodeId> convs;
    for (NodeId id = graph_.size() - 1; id >= 0; --id) {
      if (const auto found = fusions_.find(id); found != fusions_.end()) {
        const Fusion& fusion = found->second;
        const NodeId image = graph_[fusion.conv].inputs[0];
        if (from_conv_[image] || reaches_conv[id]) convs.insert(fusion.conv);
        reaches_conv[image] = true;
        if (fusion.residual != kNoNode) reaches_conv[fusion.residual] = true;
      } else if (reaches_conv[id] && passes_bytes(graph_[id])) {
        for (const NodeId input : graph_[id].inputs) reaches_conv[input] = true;
      }
    }
    return convs;
  }

  BytePlan plan() const {
    BytePlan plan{fusions_, std::vector<bool>(graph_.size())};
    std::set<NodeId> fused = convs_;
    for (const auto& [end, fusion] : fusions_) fused.insert(fusion.absorbed.begin(), fusion.absorbed.end());
    for (const GraphOutput& output : graph_.outputs()) plan.wanted_as_floats[output.node] = true;
    for (NodeId id = graph_.size() - 1; id >= 0; --id) {
      if (fused.contains(id) || (passes_bytes(graph_[id]) && !plan.wanted_as_floats[id])) continue;
      for (const NodeId input : graph_[id].inputs) {
        if (input != kNoNode) plan.wanted_as_floats[input] = true;
      }
    }
    return plan;
  }

 private:
  /// Has the fusion that ends at `end` take in its only reader, if it can.
  void extend(NodeId end, NodeId reader) {
    Fusion fusion = fusions_.at(end);
    const Node& node = graph_[reader];
    const bool activated = fusion.activation.function != Activation::Function::kNone;
    if (const std::optional<Activation> activation = activation_by(node.op); activation && !activated) {
      fusion.activation = *activation;
    } else if (node.op == Op(Binary{Binary::Function::kAdd}) && fusion.residual == kNoNode) {
      // A stream that is f32 elsewhere, as a transformer's is, would lose too much as bytes.
      fusion.residual = node.inputs[node.inputs[0] == end ? 1 : 0];
      fusion.residual_is_last = activated;
      if (!from_conv_[fusion.residual] || graph_[fusion.residual].type != graph_[end].type) return;
    } else {
      return;
    }
    fusion.absorbed.push_back(reader);
    fusions_.erase(end);
    fusions_[reader] = std::move(fusion);
  }

  const Graph& graph_;
  std::set<NodeId> convs_;
  std::map<NodeId, Fusion> fusions_;
  std::vector<bool> from_conv_;
};

}  // namespace

bool passes_bytes(const Node& node) {
  const Op& op = node.op;
  if (node.type.rank() != 4 || node.type.dtype != DType::kF32) return false;
  if (const auto pool = op.as<Pool>()) return pool->function == Pool::Function::kMax;
  if (const auto resize = op.as<Resize>()) return resize->filter == Resize::Filter::kNearest;
  return op.is<Slice>() || op == Op(Concat{3});
}

std::optional<size_t> gate_of(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  if (node.op != Op(Binary{Binary::Function::kMultiply})) return std::nullopt;
  for (const size_t side : {0, 1}) {
    const Node& gate = graph[node.inputs[side]];
    if (graph[node.inputs[1 - side]].type == node.type && gate.role != Node::Role::kConstant &&
        gate.type.shape == Shape{node.type.shape[0], 1, 1, node.type.shape[3]})
      return side;
  }
  return std::nullopt;
}

std::set<NodeId> convs_for_bytes(const Graph& graph) {
  std::set<NodeId> convs;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (suits_bytes(graph, id)) convs.insert(id);
  }
  return Planner(graph, convs).with_neighbours();
}

BytePlan plan_bytes(const Graph& graph, const std::set<NodeId>& convs) { return Planner(graph, convs).plan(); }

}  // namespace hexport::cpu
