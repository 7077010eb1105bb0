#include "compiler/targets/htp/placement.h"

#include "compiler/targets/htp/lower.h"
#include "compiler/targets/htp/packaged_calls.h"
#include "core/ops/by_index.h"
#include "core/ops/call.h"
#include "core/ops/cast.h"
#include "core/ops/choose.h"
#include "core/ops/conv.h"
#include "core/ops/elementwise.h"
#include "core/ops/gather.h"
#include "core/ops/layout.h"
#include "core/ops/pool.h"
#include "core/ops/reduce.h"

namespace hexport::htp {
namespace {

/// Whether the op may be part of turning integer inputs into masks, indices or pixels.
bool prepares(const Node& node) {
  const Op& op = node.op;
  if (node.type.dtype != DType::kF32) return !op.is<Call>();
  return op.has(kRearranges) || op.is<Cast>() || op.is<Binary>() || op.is<Select>() || op.is<Clip>() ||
         op.is<Broadcast>() || op.is<Concat>() || op.is<Reduce>() || op.is<Dequantize>();
}

/// Whether the op may be part of putting results together as outputs, or of turning them into classes or indices.
bool finishes(const Node& node, bool stays_float) {
  if (node.op.is<Call>() || node.op.is<Part>() || (node.op.is<TopK>() && node.op.as<TopK>()->k == 1)) return false;
  return node.op.has(kRearranges) || node.op.is<Concat>() || node.type.dtype != DType::kF32 ||
         (node.op.is<Reduce>() && !stays_float);
}

/// Besides floats, the NPU takes masks and i32 indices, and does a little with them.
bool takes(const Graph& graph, const Node& node, size_t index) {
  const Op& op = node.op;
  const DType dtype = graph[node.inputs[index]].type.dtype;
  if (dtype == DType::kF32) return !op.is<Cast>() || node.type.dtype == DType::kF32;
  if (dtype != DType::kI32 && dtype != DType::kBool) return false;
  if (const auto binary = op.as<Binary>()) return binary->function != Binary::Function::kPower;
  return op.has(kMovesValues) || op.is<Select>() ||
         ((op.is<Gather>() || op.is<GatherElements>()) && dtype == DType::kI32);
}

}  // namespace

bool is_conversion(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  return node.op.is<Cast>() && node.type.dtype == DType::kF32 && graph[node.inputs[0]].type.dtype == DType::kF32;
}

std::optional<Hindrance> why_not_on_npu(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  if (is_packaged(graph, id)) return std::nullopt;
  if (node.op.is<Call>() || node.op.is<Part>()) return Hindrance{"it is a custom operator"};
  if (node.op.is<FindTrue>() || node.op.is<Suppress>() || node.op.is<Shorten>())
    return Hindrance{"the NPU has no results whose shape depends on the data", "keep a fixed number with TopK"};
  if (node.op.is<Scatter>())
    return Hindrance{"the NPU scatters only by constant indices", "write it as a Gather or a Where"};
  if (node.op.is<Pool>() && qnn_type_of(graph, node) == nullptr) return Hindrance{"the NPU has no dilated pools"};
  if (qnn_type_of(graph, node) == nullptr) return Hindrance{"the NPU lacks this operator"};
  if (node.type.count() == 0) return Hindrance{"its result is empty", "export the model without it"};
  constexpr Hindrance kTooManyAxes{"it works on more than four axes", "merge some of them with a Reshape"};
  if (node.type.rank() > kMaxNpuRank) return kTooManyAxes;

  for (size_t index = 0; index < node.inputs.size(); ++index) {
    if (node.inputs[index] == kNoNode) continue;
    const Node& input = graph[node.inputs[index]];
    if (!takes(graph, node, index))
      return Hindrance{"the NPU does not do this with integers or booleans", "do it in floats"};
    if (input.type.rank() > kMaxNpuRank) return kTooManyAxes;
    if (node.op.is<Conv>() && index > 0 && input.role != Node::Role::kConstant)
      return Hindrance{"its weights are not constant", "write it as a MatMul"};
  }
  return std::nullopt;
}

std::vector<Place> place_nodes(const Graph& graph) {
  std::vector<Place> places(graph.size(), Place::kHost);
  std::vector<bool> from_integers(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (!node.op) {
      from_integers[id] = node.role == Node::Role::kConstant || node.type.dtype != DType::kF32;
      continue;
    }
    from_integers[id] = prepares(node) && std::ranges::all_of(node.inputs, [&](NodeId input) {
                          return input == kNoNode || from_integers[input];
                        });
    const bool follows_input = node.op.has(kRearranges) || is_conversion(graph, id);
    if (node.on_host || from_integers[id] || (follows_input && places[node.inputs[0]] != Place::kNpu)) continue;
    places[id] = why_not_on_npu(graph, id) ? Place::kFallback : Place::kNpu;
  }

  std::vector<bool> reaches_npu(graph.size()), stays_float(graph.size());
  for (const GraphOutput& output : graph.outputs()) stays_float[output.node] = true;
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    const Node& node = graph[id];
    if (!reaches_npu[id] && finishes(node, stays_float[id])) places[id] = Place::kHost;
    for (const NodeId input : node.inputs) {
      if (input == kNoNode) continue;
      if (reaches_npu[id] || places[id] == Place::kNpu) reaches_npu[input] = true;
      if (node.type.dtype == DType::kF32 && stays_float[id]) stays_float[input] = true;
    }
  }
  return places;
}

}  // namespace hexport::htp
