#include "targets/htp/detours.h"

#include "base/half.h"
#include "graph/build.h"
#include "graph/rewrite.h"
#include "ops/cast.h"
#include "quant/range.h"

namespace hexport::htp {
namespace {

Value encoded(Value value, const Encoding& encoding) {
  value.node().encoding = encoding;
  return value;
}

Value copy_of(const Node& node, const std::vector<Value>& inputs) { return inputs[0].graph().add_copy(node, inputs); }

bool is_fixed_point(const Node& node) { return !node.encoding.scales.empty(); }

bool follows_an_op(const Graph& graph, const Node& node, const qnn::Chip& /*chip*/) {
  return std::ranges::any_of(node.inputs, [&](NodeId input) { return input != kNoNode && graph[input].op; });
}

/// Qualcomm's compiler fuses patterns of ops, and sees none through a product with 1.
Value write_apart(const Node& node, std::vector<Value> inputs) {
  for (Value& input : inputs) {
    if (!input || !input.op() || !input.node().encoding) continue;
    const Encoding encoding = input.node().encoding, unit = fit_encoding({0, 1}, encoding.dtype);
    input = encoded(input * input.graph().add_constant(unit.quantize(Tensor::scalar(1)), unit), encoding);
  }
  return copy_of(node, inputs);
}

bool fits_half(const Graph& graph, const Node& node, const qnn::Chip& chip) {
  const auto is_small = [&](NodeId input) {
    if (input == kNoNode || graph[input].role == Node::Role::kConstant || !is_fixed_point(graph[input])) return true;
    return range_of(graph[input].encoding).magnitude() < kMaxHalf;
  };
  return chip.has_fp16 && node.encoding.dtype != DType::kF16 && !node.op.is<Cast>() &&
         std::ranges::all_of(node.inputs, is_small);
}

Value write_in_half(const Node& node, std::vector<Value> inputs) {
  const Encoding half{DType::kF16};
  for (Value& input : inputs) {
    if (!input || !input.node().encoding) continue;
    input = input.is_constant() ? input.graph().add_constant(half.quantize(input.tensor()), half)
                                : encoded(add_op(Cast{}, {input}), half);
  }
  const Value result = copy_of(node, inputs);
  return node.encoding ? encoded(add_op(Cast{}, {encoded(result, half)}), node.encoding) : result;
}

constexpr Detour kDetours[] = {
    {"apart from the ops before it", follows_an_op, write_apart},
    {"in fp16", fits_half, write_in_half},
};

}  // namespace

Span<const Detour> all_detours() { return kDetours; }

Graph with_detours(const Graph& quantized, const Detours& detours) {
  return translate(quantized, [&](Graph& into, NodeId id, const std::vector<Value>& inputs) {
    const auto detour = detours.find(id);
    return detour == detours.end() ? into.add_copy(quantized[id], inputs)
                                   : detour->second->write(quantized[id], inputs);
  });
}

}  // namespace hexport::htp
