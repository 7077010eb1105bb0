#include "compiler/targets/cpu/epilogue.h"

#include "compiler/ir/build.h"
#include "compiler/ir/rewrite.h"
#include "core/steps/elementwise.h"
#include "core/steps/int4_linear.h"
#include "core/steps/normalize.h"
#include "core/steps/packed.h"
#include "core/steps/quantize_rows.h"
#include "core/steps/widened_depthwise.h"

namespace hexport::cpu {
namespace {

using namespace packed_input;

/// Whether `x` is a packed step whose result only one op reads, and which has room after its activation.
bool can_extend(Value x) {
  return (x.is<PackedLinear>() || x.is<Int4Linear>() || x.is<PackedConv>()) && x.uses() == 1 && !x.input(kGate);
}

/// Calls `visit` with the op of a packed step.
template <class Visit>
auto with_packed(Value step, const Visit& visit) {
  if (step.is<Int4Linear>()) return visit(*step.as<Int4Linear>());
  return step.is<PackedLinear>() ? visit(*step.as<PackedLinear>()) : visit(*step.as<PackedConv>());
}

bool is_activated(Value step) {
  return with_packed(step, [](const auto& op) { return op.activation.function != Activation::Function::kNone; });
}

/// For each node, how many of its readers could take quantized rows.
std::vector<int> count_readers_of_rows(const Graph& graph) {
  std::vector<int> readers(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (node.op.is<QuantizeRows>()) ++readers[node.inputs[0]];
    const bool has_residual =
        node.op.is<PackedLinear>() && node.inputs.size() > kResidual && node.inputs[kResidual] != kNoNode;
    if (has_residual && node.inputs[kScales] != kNoNode && node.type.rank() == 4) ++readers[node.inputs[kResidual]];
  }
  return readers;
}

bool is_worth_quantizing_early(const Type& result) {
  constexpr size_t kLeastBytes = 512 << 10;  // Less stays in the second-level cache anyway.
  constexpr int64_t kLeastRows = 192;        // Workers cannot share a row, so there must be several bands of them.
  return result.bytes() >= kLeastBytes && result.shape.rows() >= kLeastRows;
}

}  // namespace

Value absorb_activation(Value root) {
  if (!root.is<Unary>() && !root.is<Clip>()) return {};
  const Value step = root.input(0);
  const std::optional<Activation> activation =
      root.is<Clip>() ? activation_of(*root.as<Clip>()) : activation_of(root.as<Unary>()->function);
  if (!activation || !can_extend(step) || is_activated(step)) return {};
  return with_packed(step, [&](auto op) {
    op.activation = *activation;
    return add_op(op, step.inputs());
  });
}

Value absorb_operand(Value root) {
  const bool adds = is(root, Binary::Function::kAdd);
  if (!adds && !is(root, Binary::Function::kMultiply)) return {};
  for (const size_t side : {0, 1}) {
    const Value step = root.input(side), other = root.input(1 - side);
    if (!can_extend(step) || other.type() != step.type()) continue;
    if (adds && (is_activated(step) || step.input(kResidual))) continue;
    std::vector<Value> inputs = step.inputs();
    inputs.resize(kCount);
    inputs[adds ? kResidual : kGate] = other;
    return add_op(step.op(), inputs);
  }
  return {};
}

Value absorb_widening(Value root) {
  constexpr int64_t kLeastBytes = 256 << 10, kLeastWidth = 24;  // The product's weights are read again for each row.
  constexpr int64_t kMostRingBytes = 4 << 20;
  const std::optional<PackedConv> second = root.as<PackedConv>();
  if (!second || second->method != PackedConv::Method::kDepthwise || root.input(kResidual) || root.input(kGate))
    return {};
  const Value middle = root.input(kX);
  if (!middle.is<PackedLinear>() || !can_extend(middle) || middle.input(kResidual)) return {};
  const Shape& size = middle.shape();
  const int64_t reach = second->window.reach(0, second->kernel), row_bytes = size.count_after(1) * kWordBytes;
  if (size[1] * row_bytes < kLeastBytes || size[2] < kLeastWidth || 4 * reach > size[1] ||
      reach * row_bytes > kMostRingBytes)
    return {};
  return add_op(WidenedDepthwise{*middle.as<PackedLinear>(), *second},
                {middle.input(kX), middle.input(kPanels), middle.input(kScales), middle.input(kBias),
                 root.input(kPanels), root.input(kBias)});
}

Value fuse_quantized_norm(Value root) {
  if (!root.is<QuantizeRows>()) return {};
  const Value normed = root.input(0);
  if (!normed.is<Norm>() || normed.uses() != 1) return {};
  return add_op(QuantizedNorm{*normed.as<Norm>()}, normed.inputs());
}

Graph fuse_quantizing(const Graph& graph) {
  const std::vector<int> readers = count_readers_of_rows(graph);
  const auto quantizes = [&](NodeId id) {
    return graph[id].op.is<PackedLinear>() && readers[id] == graph.uses(id) &&
           is_worth_quantizing_early(graph[id].type);
  };
  return translate(graph, [&](Graph& into, NodeId id, const std::vector<Value>& inputs) {
    const Node& node = graph[id];
    if (node.op.is<QuantizeRows>() && quantizes(node.inputs[0])) return inputs[0];
    if (!quantizes(id)) return into.add_copy(node, inputs);
    PackedLinear step = *node.op.as<PackedLinear>();
    step.quantizes = true;
    return into.add(step, inputs);
  });
}

}  // namespace hexport::cpu
