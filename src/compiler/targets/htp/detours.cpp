#include "compiler/targets/htp/detours.h"

#include "compiler/ir/build.h"
#include "compiler/ir/layer.h"
#include "compiler/ir/rewrite.h"
#include "compiler/quant/range.h"
#include "core/base/half.h"
#include "core/ops/cast.h"
#include "core/ops/normalize.h"

namespace hexport::htp {
namespace {

Value encoded(Value value, const Encoding& encoding) {
  value.node().encoding = encoding;
  return value;
}

Value copy_of(const Node& node, const std::vector<Value>& inputs) { return inputs[0].graph().add_copy(node, inputs); }

bool is_fixed_point(const Node& node) { return !node.encoding.scales.empty(); }

bool always(const Graph& /*graph*/, const Node& /*node*/, const qnn::Chip& /*chip*/) { return true; }

/// Qualcomm's compiler fuses patterns of ops, and has kernels of its own for a graph's inputs. It sees neither through
/// a product with 1.
Value write_apart(const Node& node, std::vector<Value> inputs) {
  for (Value& input : inputs) {
    if (!input || input.is_constant() || !input.node().encoding) continue;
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

/// Converts the operands, and the result back. `widened` gives the encoding for each, from its own.
Value write_converted(const Node& node, std::vector<Value> inputs, Encoding (*widened)(const Encoding&)) {
  for (Value& input : inputs) {
    if (!input || !input.node().encoding) continue;
    const Encoding wide = widened(input.node().encoding);
    input = input.is_constant() ? input.graph().add_constant(wide.quantize(input.tensor()), wide)
                                : encoded(add_op(Cast{}, {input}), wide);
  }
  const Value result = copy_of(node, inputs);
  return node.encoding ? encoded(add_op(Cast{}, {encoded(result, widened(node.encoding))}), node.encoding) : result;
}

Value write_in_half(const Node& node, std::vector<Value> inputs) {
  return write_converted(node, std::move(inputs), [](const Encoding&) { return Encoding{DType::kF16}; });
}

bool is_narrow(const Graph& /*graph*/, const Node& node, const qnn::Chip& /*chip*/) {
  return node.encoding.dtype == DType::kU8 && !is_layer(node) && !node.op.is<Cast>();
}

/// Symmetric, as a second operand must be.
Value write_in_16_bits(const Node& node, std::vector<Value> inputs) {
  return write_converted(node, std::move(inputs),
                         [](const Encoding& narrow) { return fit_symmetric_encoding(range_of(narrow), DType::kU16); });
}

bool has_half_bias(const Graph& /*graph*/, const Node& node, const qnn::Chip& /*chip*/) {
  return node.encoding.dtype == DType::kF16 && (is_layer(node) || node.op.is<Norm>()) && node.inputs.size() == 3;
}

Value write_bias_apart(const Node& node, std::vector<Value> inputs) {
  const Value bias = std::exchange(inputs[2], {});
  return encoded(copy_of(node, inputs) + bias, node.encoding);
}

constexpr Detour kDetours[] = {
    {"apart from what comes before it", always, write_apart},
    {"without its bias, which is added after it", has_half_bias, write_bias_apart},
    {"in 16 bits", is_narrow, write_in_16_bits},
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
