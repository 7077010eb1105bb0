// Both transforms here end a norm with a matrix and a bias, and fold those into the Linears that read it.

#include "compiler/ir/rewrite.h"
#include "compiler/quant/transforms/hadamard.h"
#include "compiler/quant/transforms/layers.h"
#include "compiler/quant/transforms/streams.h"
#include "compiler/quant/transforms/transform.h"
#include "core/ops/normalize.h"
#include "core/ops/product.h"

namespace hexport {
namespace {

bool only_linears_read(const Graph& graph, NodeId norm, const std::vector<NodeId>& readers) {
  const bool constant = std::all_of(graph[norm].inputs.begin() + 1, graph[norm].inputs.end(), [&](NodeId input) {
    return input == kNoNode || graph[input].role == Node::Role::kConstant;
  });
  return constant && std::ranges::all_of(
                         readers, [&](NodeId reader) { return reader != kNoNode && is_plain_linear(graph, reader); });
}

/// A Linear's inputs, once it also does the gain and the bias of the norm that it reads.
void absorb_affine(std::vector<Value>& inputs, Value gain, Value bias) {
  inputs.resize(3);
  if (bias) inputs[2] = linear(bias, inputs[1], inputs[2]);
  if (gain) inputs[1] = inputs[1] * gain;
}

Sites plan_norms(const Graph& graph, const Statistics& /*statistics*/) {
  const auto readers = readers_of(graph);
  Sites sites;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].op.is<Norm>() && graph[id].inputs.size() > 1 && only_linears_read(graph, id, readers[id])) sites[id];
  }
  return sites;
}

Graph fold_norms(const Graph& graph, const Sites& norms) {
  std::map<NodeId, std::vector<Value>> affine;
  return translate(graph, [&](Graph& into, NodeId id, std::vector<Value> inputs) {
    const Node& node = graph[id];
    if (norms.contains(id)) {
      affine[id] = inputs;
      affine[id].resize(3);
      inputs.resize(1);
    } else if (node.op.is<Linear>() && affine.contains(node.inputs[0])) {
      absorb_affine(inputs, affine[node.inputs[0]][1], affine[node.inputs[0]][2]);
    }
    return into.add_copy(node, inputs);
  });
}

bool centres(const Graph& graph, NodeId norm) { return graph[norm].op.as<Norm>()->center; }

Sites plan_streams(const Graph& graph, const Statistics& /*statistics*/) {
  Sites sites;
  for (const Stream& stream : find_streams(graph)) {
    const auto centring = std::ranges::count_if(stream.norms, [&](NodeId norm) { return centres(graph, norm); });
    if (centring == 0 || centring == std::ssize(stream.norms)) sites[stream.key()];
  }
  return sites;
}

/// Each norm stays of its kind. A centred stream would allow RMSNorm for LayerNorm, but on the NPU that is far slower.
class Rotation {
 public:
  Rotation(const Graph& graph, const Sites& sites) : graph_(graph), readers_(readers_of(graph)) {
    for (const Stream& stream : find_streams(graph)) {
      if (!sites.contains(stream.key())) continue;
      const Basis basis{stream.width, !stream.norms.empty() && centres(graph, *stream.norms.begin())};
      for (const NodeId value : stream.values) written_in_[value] = basis;
      for (const NodeId norm : stream.norms) read_in_[norm] = basis;
    }
  }

  Value operator()(Graph& into, NodeId id, std::vector<Value> inputs) {
    const Node& node = graph_[id];
    if (read_in_.contains(id)) return normalize(id, inputs);
    if (node.op.is<Linear>() && affine_.contains(node.inputs[0])) {
      absorb_affine(inputs, affine_[node.inputs[0]][1], affine_[node.inputs[0]][2]);
      inputs[1] = linear(inputs[1], matrix(into, read_in_[node.inputs[0]]));
      if (!inputs[2]) inputs.pop_back();
    }
    if (written_in_.contains(id)) {
      if (is_plain_layer(graph_, id)) mix_outputs(inputs, matrix(into, written_in_[id]));
      for (size_t index = 0; index < node.inputs.size(); ++index) {
        if (Stream::takes_constant(graph_, id, index))
          inputs[index] = linear(inputs[index], matrix(into, written_in_[id]));
      }
    }
    return into.add_copy(node, inputs);
  }

 private:
  using Basis = std::pair<int64_t, bool>;  // The width, and whether to centre first.

  Value matrix(Graph& into, Basis basis) {
    Value& known = matrices_[basis];
    if (known) return known;
    const auto [width, centred] = basis;
    const Value turn = into.add_constant(centred ? hadamard_keeping_means(width) : hadamard(width));
    return known = centred ? turn - linear(turn, into.add_constant(Tensor::filled({1, width}, 1.0f / width))) : turn;
  }

  /// Where anything but Linears reads the norm, one more product turns it back.
  Value normalize(NodeId id, std::vector<Value> inputs) {
    inputs.resize(3);
    const Value normed = add_op(graph_[id].op, {inputs[0]});
    if (only_linears_read(graph_, id, readers_[id])) {
      affine_[id] = inputs;
      return normed;
    }
    const Value turn = matrix(normed.graph(), read_in_[id]);
    return linear(normed, transpose(inputs[1] ? turn * inputs[1] : turn, {1, 0}), inputs[2]);
  }

  const Graph& graph_;
  std::vector<std::vector<NodeId>> readers_;
  std::map<NodeId, Basis> written_in_, read_in_;
  std::map<NodeId, std::vector<Value>> affine_;
  std::map<Basis, Value> matrices_;
};

Graph rotate_streams(const Graph& graph, const Sites& sites) { return translate(graph, Rotation(graph, sites)); }

}  // namespace

const Transform kFoldNorms{"fold norms", plan_norms, is_planned<plan_norms>, fold_norms};
const Transform kRotateStream{"rotate the residual stream", plan_streams, is_planned<plan_streams>, rotate_streams};

}  // namespace hexport
