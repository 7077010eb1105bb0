#include "compiler/targets/cpu/decoder/lower_block.h"

#include <cmath>

#include "compiler/ir/build.h"
#include "compiler/ir/layer.h"
#include "compiler/ir/rewrite.h"
#include "compiler/targets/cpu/epilogue.h"
#include "core/ops/layout.h"
#include "core/ops/product.h"
#include "core/steps/mix.h"

namespace hexport::cpu {
namespace {

const Tensor& stored_weights(const Graph& graph, NodeId layer) { return graph[graph[layer].inputs[1]].stored; }

bool has_bias(const Graph& graph, NodeId layer) {
  return graph[layer].inputs.size() > 2 && graph[layer].inputs[2] != kNoNode;
}

/// Whether the op that reads a layer's result can be done in the layer's own step.
bool has_epilogue(const Graph& graph, NodeId layer) {
  for (NodeId id = layer + 1; id < graph.size(); ++id) {
    if (std::ranges::count(graph[id].inputs, layer) != 0) return graph[id].op.is<Unary>() || graph[id].op.is<Binary>();
  }
  return false;
}

/// Adds the steps of all the layers that read `x`. Those without an epilogue, as queries, keys and values are, become
/// one product: when decoding, each costs the workers a meeting.
void add_layers(const Graph& block, const SharedInput& shared, Value x, std::map<NodeId, Value>& results) {
  const Value rows = shared.rows(x);
  std::vector<NodeId> merged;
  for (const NodeId layer : shared.layers()) {
    if (has_epilogue(block, layer)) {
      x.graph().set_scope_of(block[layer]);
      results[layer] = shared.pack({&layer, 1}).multiply(rows);
    } else {
      merged.push_back(layer);
    }
  }
  if (merged.empty()) return;
  const Value all = shared.pack(merged).multiply(rows);
  for (int64_t first = 0; const NodeId layer : merged) {
    x.graph().set_scope_of(block[layer]);
    results[layer] = slice(all, -1, first, block[layer].type.shape[-1]);
    first += block[layer].type.shape[-1];
  }
}

}  // namespace

SharedInput::SharedInput(const Graph& graph, std::vector<NodeId> layers, Precision precision, const Machine& machine)
    : graph_(graph), layers_(std::move(layers)), precision_(precision), machine_(machine) {
  if (precision == Precision::kF32) return;
  std::vector<Tensor> weights;
  weights.reserve(layers_.size());
  for (const NodeId layer : layers_) weights.push_back(stored_weights(graph, layer));
  balance_ = balance_of(weights);
}

void SharedInput::observe(const Tensor& value) {
  if (!balance_.present() || !Covariance::applies_to(graph_, layers_.front())) return;
  covariance_.add(graph_, layers_.front(), with_giants_shrunk(evaluate(Mix{}, {value, balance_}, machine_)), machine_);
}

Value SharedInput::rows(Value x) const { return balance_.present() ? mixed_rows(x, balance_) : x; }

PackedLayer SharedInput::pack(Span<const NodeId> layers) const {
  std::vector<Tensor> weights, biases;
  for (const NodeId layer : layers) {
    const Tensor& stored = stored_weights(graph_, layer);
    weights.push_back(layers.size() == 1 ? stored : stored.to(DType::kF32));
    biases.push_back(bias_of(graph_, layer));
  }
  const auto joined = [](const std::vector<Tensor>& parts) {
    return parts.size() == 1 ? parts.front() : evaluate(Concat{0}, parts);
  };
  const bool biased = std::ranges::any_of(layers, [&](NodeId layer) { return has_bias(graph_, layer); });
  const PackedLayer::Inputs inputs{balance_, covariance_.rows() > 0 ? &covariance_ : nullptr};
  return {joined(weights), biased ? joined(biases) : Tensor(), precision_, inputs, machine_};
}

BlockLowering::BlockLowering(const Graph& block, Precision precision, const Machine& machine)
    : block_(block), machine_(machine) {
  std::map<NodeId, std::vector<NodeId>> readers;
  for (NodeId id = 0; id < block.size(); ++id) {
    if (block[id].op.is<Linear>()) readers[block[id].inputs[0]].push_back(id);
  }
  for (const auto& [input, layers] : readers) inputs_.try_emplace(input, block, layers, precision, machine);
}

Tensor BlockLowering::calibrate(const std::vector<Tensor>& inputs) {
  return interpret(block_, inputs, machine_, [&](NodeId id, const Tensor& value) {
    if (const auto shared = inputs_.find(id); shared != inputs_.end()) shared->second.observe(value);
  })[0];
}

Graph BlockLowering::lower() const {
  std::map<NodeId, Value> results;
  Graph lowered = translate(block_, [&](Graph& into, NodeId id, const std::vector<Value>& inputs) {
    if (!block_[id].op.is<Linear>()) return into.add_copy(block_[id], inputs);
    if (!results.contains(id)) add_layers(block_, inputs_.at(block_[id].inputs[0]), inputs[0], results);
    return results.at(id);
  });
  rewrite_once(lowered, {absorb_activation, absorb_operand});
  return lowered;
}

}  // namespace hexport::cpu
