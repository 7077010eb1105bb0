#include "compiler/quant/transforms/streams.h"

#include "compiler/quant/transforms/layers.h"
#include "core/ops/conv.h"
#include "core/ops/gather.h"
#include "core/ops/layout.h"
#include "core/ops/normalize.h"

namespace hexport {
namespace {

/// How many of an op's first inputs hold whole tokens that it passes on; 0 if it is not such an op.
size_t carried_inputs(const Graph& graph, const Node& node) {
  const auto across_tokens = [&](const auto& op) { return op && op->axis != node.type.rank() - 1; };
  const auto binary = node.op.as<Binary>();
  if ((binary && binary->function == Binary::Function::kAdd) || across_tokens(node.op.as<Concat>()))
    return node.inputs.size();
  if (binary && binary->function == Binary::Function::kMultiply)
    return graph[node.inputs[1]].role == Node::Role::kConstant && graph[node.inputs[1]].type.rank() == 0 ? 1 : 0;
  const auto transposition = node.op.as<Transpose>();
  const bool keeps_channels = transposition && transposition->order[-1] == node.type.rank() - 1;
  const bool picks_rows = node.op.is<Gather>() && node.op.as<Gather>()->axis == 0;
  return node.op.is<Reshape>() || across_tokens(node.op.as<Slice>()) || keeps_channels || picks_rows ? 1 : 0;
}

bool is_handed_on(const Node& node) { return node.port == PortRole::kStream; }

bool writes_freely(const Graph& graph, NodeId id) {
  const auto conv = graph[id].op.as<Conv>();
  return is_plain_layer(graph, id) && (!conv || conv->groups == 1);
}

/// Collects all that is connected to `start`. Returns whether it makes a stream.
bool grow(const Graph& graph, const std::vector<std::vector<NodeId>>& readers, NodeId start, Stream& stream) {
  bool closed = true;
  const auto has_width = [&](const Node& node) { return node.type.rank() > 0 && node.type.shape[-1] == stream.width; };
  for (std::vector<NodeId> pending = {start}; !pending.empty();) {
    const NodeId id = pending.back();
    pending.pop_back();
    const Node& node = graph[id];
    closed = closed && has_width(node) && !node.encoding;
    if (node.role == Node::Role::kConstant || !stream.values.insert(id).second) continue;

    const size_t carried = carried_inputs(graph, node);
    closed = closed && (carried > 0 || writes_freely(graph, id) || (!node.op && is_handed_on(node)));
    pending.insert(pending.end(), node.inputs.begin(), node.inputs.begin() + carried);
    for (const NodeId reader : readers[id]) {
      if (reader != kNoNode && graph[reader].op.is<Norm>() && graph[reader].inputs[0] == id) {
        stream.norms.insert(reader);
      } else if (reader != kNoNode && carried_inputs(graph, graph[reader]) > 0) {
        pending.push_back(reader);
      } else {
        closed = closed && reader == kNoNode && is_handed_on(node);
      }
    }
  }
  return closed;
}

}  // namespace

bool Stream::takes_constant(const Graph& graph, NodeId value, size_t input) {
  return input < carried_inputs(graph, graph[value]) && graph[graph[value].inputs[input]].role == Node::Role::kConstant;
}

std::vector<Stream> find_streams(const Graph& graph) {
  const std::vector<std::vector<NodeId>> readers = readers_of(graph);
  std::vector<Stream> streams;
  std::vector<bool> visited(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    const bool is_port = is_handed_on(graph[id]);
    const NodeId start = graph[id].op.is<Norm>() ? graph[id].inputs[0] : id;
    if ((start == id && !is_port) || visited[start]) continue;
    Stream stream{graph[id].type.shape[-1]};
    const bool closed = grow(graph, readers, start, stream);
    for (const NodeId value : stream.values) visited[value] = true;
    if (closed && (is_port || stream.norms.size() > 1)) streams.push_back(std::move(stream));
  }
  return streams;
}

}  // namespace hexport
