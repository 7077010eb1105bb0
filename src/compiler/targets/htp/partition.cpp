#include "compiler/targets/htp/partition.h"

#include <fmt/core.h>

#include <map>

#include "compiler/ir/build.h"
#include "compiler/targets/htp/placement.h"
#include "core/ops/call.h"
#include "core/ops/cast.h"

namespace hexport::htp {
namespace {

Value to_npu(Value value, const Node& node) {
  const Encoding& encoding = node.encoding;
  if (!encoding.scales.empty()) return add_op(Quantize{encoding.dtype, encoding.scale(), encoding.zero_point}, {value});
  return stored_dtype(node) == node.type.dtype ? value : add_op(Cast{stored_dtype(node)}, {value});
}

Value from_npu(Value value, const Node& node) {
  const Encoding& encoding = node.encoding;
  if (!encoding.scales.empty()) return add_op(Dequantize{encoding.scale(), encoding.zero_point}, {value});
  return stored_dtype(node) == node.type.dtype ? value : add_op(Cast{node.type.dtype}, {value});
}

/// One value, or the same rearrangement of one.
bool is_same(Value a, Value b) {
  return a.id() == b.id() || (a.op() && a.op().has(kRearranges) && a.op() == b.op() && is_same(a.input(0), b.input(0)));
}

/// Host and NPU take turns, as few as the graph allows: even turns are the host's.
class Partitioner {
 public:
  Partitioner(const Graph& graph, int64_t first_callee)
      : graph_(graph),
        first_callee_(first_callee),
        turn_(graph.size()),
        leaves_turn_(graph.size()),
        on_host_(graph.size()) {
    const std::vector<Place> places = place_nodes(graph);
    for (NodeId id = 0; id < graph.size(); ++id) {
      for (const NodeId input : graph[id].inputs) turn_[id] = std::max(turn_[id], input == kNoNode ? 0 : turn_[input]);
      if ((places[id] == Place::kNpu) != (turn_[id] % 2 == 1)) ++turn_[id];
      for (const NodeId input : graph[id].inputs) {
        if (input != kNoNode && turn_[input] != turn_[id]) leaves_turn_[input] = true;
      }
      turns_[turn_[id]].push_back(id);
    }
    for (const GraphOutput& output : graph.outputs()) leaves_turn_[output.node] = true;
  }

  Partition run() && {
    for (const auto& [turn, nodes] : turns_) turn % 2 == 0 ? add_to_host(nodes) : add_call(nodes);
    for (const GraphOutput& output : graph_.outputs()) result_.host.add_output(output.name, on_host_[output.node]);
    return {result_.host.pruned(), std::move(result_.npu)};
  }

 private:
  void add_to_host(const std::vector<NodeId>& nodes) {
    for (const NodeId id : nodes) {
      std::vector<Value> inputs;
      for (const NodeId input : graph_[id].inputs) inputs.push_back(input == kNoNode ? Value() : on_host_[input]);
      on_host_[id] = is_conversion(graph_, id) ? inputs[0] : result_.host.add_copy(graph_[id], inputs);
      if (!on_host_[id].is_constant()) on_host_[id].node().encoding = {};
    }
  }

  void add_call(const std::vector<NodeId>& nodes) {
    Graph npu;
    std::map<NodeId, Value> copies = {{kNoNode, {}}};
    std::vector<NodeId> sent;
    std::vector<Value> arguments;
    const auto operand = [&](NodeId id) {
      if (copies.contains(id)) return copies[id];
      const Node& node = graph_[id];
      if (node.role == Node::Role::kConstant) return copies[id] = npu.add_copy(node, {});
      // Sending one value twice wastes a copy, and ONNX Runtime, which merges the two, then cannot bind an export.
      for (const NodeId earlier : sent) {
        if (graph_[earlier].encoding == node.encoding && is_same(on_host_[earlier], on_host_[id]))
          return copies[id] = copies[earlier];
      }
      sent.push_back(id);
      result_.host.set_scope(node.name);
      arguments.push_back(to_npu(on_host_[id], node));
      return copies[id] = npu.add_input(fmt::format("input_{}", npu.inputs().size()), node.type, node.encoding);
    };

    std::vector<std::pair<NodeId, Part>> results;
    int64_t bytes = 0;
    for (const NodeId id : nodes) {
      std::vector<Value> inputs;
      std::ranges::transform(graph_[id].inputs, std::back_inserter(inputs), operand);
      copies[id] = npu.add_copy(graph_[id], inputs);
      if (!leaves_turn_[id]) continue;
      npu.add_output(fmt::format("output_{}", results.size()), copies[id]);
      const Type type{stored_dtype(graph_[id]), graph_[id].type.shape};
      results.emplace_back(id, Part{bytes, type});
      bytes += static_cast<int64_t>(round_up(type.bytes(), kAlignment));
    }

    result_.host.set_scope("npu");
    const Value call = result_.host.add(Call{first_callee_ + std::ssize(result_.npu), bytes}, arguments);
    for (const auto& [id, part] : results) {
      result_.host.set_scope(graph_[id].name);
      on_host_[id] = from_npu(add_op(part, {call}), graph_[id]);
    }
    result_.npu.push_back(std::move(npu));
  }

  const Graph& graph_;
  int64_t first_callee_;
  std::vector<int> turn_;
  std::vector<bool> leaves_turn_;
  std::map<int, std::vector<NodeId>> turns_;
  std::vector<Value> on_host_;
  Partition result_;
};

}  // namespace

DType stored_dtype(const Node& node) { return node.encoding ? node.encoding.dtype : node.type.dtype; }

Partition partition(const Graph& graph, int64_t first_callee) { return Partitioner(graph, first_callee).run(); }

}  // namespace hexport::htp
