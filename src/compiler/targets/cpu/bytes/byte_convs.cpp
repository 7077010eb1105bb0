#include "compiler/targets/cpu/bytes/byte_convs.h"

#include <cmath>

#include "compiler/ir/build.h"
#include "compiler/targets/cpu/bytes/byte_step.h"
#include "core/ops/cast.h"
#include "core/ops/gather.h"
#include "core/ops/layout.h"
#include "core/ops/resize.h"
#include "core/steps/byte_images.h"
#include "support/common/failure.h"

namespace hexport::cpu {
namespace {

/// Resizes one axis to the nearest pixels.
Value nearest(Value images, int axis, const Resize::Axis& to) {
  std::vector<int32_t> sources(to.size);
  for (int64_t i = 0; i < to.size; ++i) sources[i] = static_cast<int32_t>(to.source(i, images.shape()[axis]));
  return add_op(Gather{axis}, {images, images.graph().add_constant(Tensor::of({to.size}, sources))});
}

/// An op for which `passes_bytes` holds.
Value pass(const Op& op, const std::vector<Value>& inputs) {
  if (const auto pool = op.as<Pool>()) return add_op(BytePool{pool->kernel, pool->window}, inputs);
  if (const auto resize = op.as<Resize>()) return nearest(nearest(inputs[0], 2, resize->width), 1, resize->height);
  return add_op(op, inputs);
}

/// Bytes are a quarter as much to move, so the ops that only move come after.
Value quantized(Value x, const Quantize& op) {
  const bool moves = x.is<Transpose>() || x.is<Reshape>();
  return moves ? add_op(x.op(), {quantized(x.input(0), op)}) : add_op(op, {x});
}

Value to_bytes(Value x, const ChannelCodes& codes, ByteEnds ends) {
  Tensor factors({DType::kF32, {2, std::ssize(codes)}});
  for (size_t i = 0; i < codes.size(); ++i) {
    factors.writable()[i] = 1 / codes[i].scale;
    factors.writable()[codes.size() + i] = static_cast<float>(codes[i].zero);
  }
  const Value table = x.graph().add_constant(factors);
  if (const std::optional<size_t> gate = gate_of(x.graph(), x.id()))
    return add_op(ToBytes{ends}, {x.input(1 - *gate), table, x.input(*gate)});
  return add_op(ToBytes{ends}, {x, table});
}

/// Every node is translated as f32, and what nothing then reads as that is pruned.
class Lowering {
 public:
  Lowering(const Graph& graph, const CodeBook& codes, const std::map<NodeId, ByteWeights>& weights, BytePlan plan,
           Memory memory)
      : graph_(graph), codes_(codes), weights_(weights), plan_(std::move(plan)), memory_(memory) {
    for (const auto& [end, fusion] : plan_.fusions) convs_.insert(fusion.conv);
  }

  Value translate(Graph& into, NodeId id, const std::vector<Value>& inputs, const Translation& others) {
    Value& floats = floats_[id] = convs_.contains(id) ? into.add_copy(graph_[id], inputs) : others(into, id, inputs);
    if (const auto found = plan_.fusions.find(id); found != plan_.fusions.end()) {
      const bool as_floats = plan_.wanted_as_floats[id];
      (as_floats ? floats : bytes_[id]) = convolve(into, found->second, as_floats ? DType::kF32 : DType::kU8);
    }
    return floats;
  }

 private:
  Value convolve(Graph& into, const Fusion& fusion, DType result) {
    const Value images = bytes_of(graph_[fusion.conv].inputs[0]);
    const Value residual = fusion.residual == kNoNode ? Value() : bytes_of(fusion.residual);
    const ByteWeights& weights = weights_.at(fusion.conv);
    const ByteStep step = byte_step_for(graph_, fusion, weights, codes_, result, memory_);
    into.set_scope_of(graph_[fusion.conv]);
    return into.add(step.op, {images, into.add_constant(weights.panels), into.add_constant(step.factors),
                              step.padding.present() ? into.add_constant(step.padding) : Value(), residual});
  }

  Value bytes_of(NodeId id) {
    if (const auto found = bytes_.find(id); found != bytes_.end()) return found->second;
    const Node& node = graph_[id];
    const Value floats = floats_.at(id);
    const bool passes = passes_bytes(node) && !plan_.wanted_as_floats[id] && !codes_.is_raw(id);
    std::vector<Value> inputs;
    for (size_t i = 0; passes && i < node.inputs.size(); ++i) inputs.push_back(bytes_of(node.inputs[i]));
    floats.graph().set_scope_of(node);
    if (passes) return bytes_[id] = pass(node.op, inputs);
    const ChannelCodes codes = codes_.of(id);
    return bytes_[id] = codes_.is_raw(id) ? quantized(floats, {DType::kU8, codes[0].scale, codes[0].zero})
                                          : to_bytes(floats, codes, codes_.ends_of(id));
  }

  const Graph& graph_;
  const CodeBook& codes_;
  const std::map<NodeId, ByteWeights>& weights_;
  BytePlan plan_;
  Memory memory_;
  std::set<NodeId> convs_;
  std::map<NodeId, Value> floats_, bytes_;
};

}  // namespace

ByteConvs::ByteConvs(const Graph& graph, CodeBook codes, const Statistics& statistics, Memory memory,
                     const Machine& machine)
    : graph_(graph), codes_(std::move(codes)), memory_(memory) {
  for (const NodeId conv : convs_for_bytes(graph))
    weights_[conv] = round_for_bytes(graph, conv, codes_, statistics[conv].covariance.get(), machine);
}

Graph ByteConvs::lower(const std::set<std::string>& left_out, const Translation& others) const {
  std::set<NodeId> convs;
  for (const auto& [conv, weights] : weights_) {
    if (!left_out.contains(graph_[conv].name)) convs.insert(conv);
  }
  Lowering lowering(graph_, codes_, weights_, plan_bytes(graph_, convs), memory_);
  Graph program = translate(graph_, [&](Graph& into, NodeId id, const std::vector<Value>& inputs) {
    return lowering.translate(into, id, inputs, others);
  });
  rewrite_once(program, {[&](Value root) { return absorb_first_conv(root, memory_); }});
  return program;
}

Graph with_byte_inputs(const Graph& program) {
  std::map<NodeId, Quantize> conversions;
  for (NodeId id = 0; id < program.size(); ++id) {
    const std::optional<Quantize> op = program[id].op.as<Quantize>();
    if (!op || op->dtype != DType::kU8) continue;
    const NodeId source = program[id].inputs[0];
    if (program[source].role == Node::Role::kInput && program.uses(source) == 1) conversions[source] = *op;
  }
  if (conversions.empty()) {
    fail(
        "--byte-inputs needs a model whose first convolution reads bytes, and this one's does not\n  give --calibrate "
        "with four inputs or more; if the gate keeps its images in f32, --precision int8 overrules that");
  }
  return translate(program, [&](Graph& into, NodeId id, const std::vector<Value>& inputs) {
    const Node& node = program[id];
    if (node.op.is<Quantize>() && conversions.contains(node.inputs[0])) return inputs[0];
    if (!conversions.contains(id)) return into.add_copy(node, inputs);
    const Quantize& op = conversions.at(id);
    return into.add_input(node.name, {DType::kU8, node.type.shape},
                          {DType::kU8, {op.scale}, static_cast<int32_t>(op.zero_point)});
  });
}

}  // namespace hexport::cpu
