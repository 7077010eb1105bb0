#include "compiler/targets/cpu/choose_attention.h"

#include <map>
#include <numeric>
#include <set>

#include "compiler/ir/rewrite.h"
#include "compiler/quant/agreement.h"
#include "core/steps/int8_attention.h"

namespace hexport::cpu {
namespace {

bool would_gain(const Graph& graph, const Node& node) {
  constexpr int64_t kLeastTokens = 128;  // With fewer, quantizing the keys and values takes what their products save.
  constexpr int64_t kLeastDepth = 32;    // With less, the softmax is most of the work.
  if (!node.op.is<Attention>()) return false;
  const auto is_plain = [&](NodeId input) { return graph[input].op && graph[input].type.shape[1] >= kLeastTokens; };
  const auto operands = node.inputs.begin() + 3;
  return std::all_of(node.inputs.begin(), operands, is_plain) &&
         std::all_of(operands, node.inputs.end(), [](NodeId input) { return input == kNoNode; }) &&
         graph[node.inputs[0]].type.shape[2] / node.op.as<Attention>()->heads >= kLeastDepth;
}

bool is_close(const Tensor& actual, const Tensor& expected) {
  constexpr double kLeastCosine = 0.9998;  // An error of 2%, where that of an int8 product is 1 to 2%.
  const std::vector<double> cosines = row_cosines(actual, expected);
  return std::accumulate(cosines.begin(), cosines.end(), 0.0) >= kLeastCosine * std::ssize(cosines);
}

/// Drops the candidates that are too inexact on one sample. Each gets the inputs that f32 attention would.
void audition(const Graph& graph, const std::vector<Tensor>& sample, const Machine& machine,
              std::set<NodeId>& candidates) {
  std::multimap<NodeId, std::pair<NodeId, size_t>> readers;
  for (const NodeId id : candidates) {
    for (size_t input = 0; input < 3; ++input) readers.insert({graph[id].inputs[input], {id, input}});
  }
  std::map<NodeId, std::vector<Tensor>> operands;
  interpret(graph, sample, machine, [&](NodeId id, const Tensor& value) {
    for (auto [reader, end] = readers.equal_range(id); reader != end; ++reader) {
      const auto [attention, input] = reader->second;
      operands.try_emplace(attention, 3).first->second[input] = value;
    }
    const auto ready = operands.extract(id);
    if (ready && !is_close(evaluate(Int8Attention{*graph[id].op.as<Attention>()}, ready.mapped(), machine), value))
      candidates.erase(id);
  });
}

}  // namespace

Graph with_int8_attention(const Graph& graph, const Dataset& samples, const Machine& machine) {
  std::set<NodeId> chosen;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (would_gain(graph, graph[id])) chosen.insert(id);
  }
  for (size_t sample = 0; sample < samples.size && !chosen.empty(); ++sample)
    audition(graph, samples.load(sample), machine, chosen);
  return translate(graph, [&](Graph& into, NodeId id, const std::vector<Value>& inputs) {
    if (!chosen.contains(id)) return into.add_copy(graph[id], inputs);
    return into.add(Int8Attention{*graph[id].op.as<Attention>()}, {inputs[0], inputs[1], inputs[2]});
  });
}

}  // namespace hexport::cpu
