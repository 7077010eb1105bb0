#include "targets/cpu/lower.h"

#include <cmath>
#include <map>

#include "graph/build.h"
#include "graph/rewrite.h"
#include "ops/conv.h"
#include "ops/product.h"
#include "steps/elementwise.h"
#include "steps/packed.h"
#include "steps/quantize_rows.h"
#include "support/failure.h"
#include "targets/cpu/pack.h"

namespace hexport::cpu {
namespace {

using namespace packed_input;

// A convolution of fewer channels reads pixels, whose errors reach every later layer, or is depthwise. Both are a small
// part of a model's work, and stay in f32.
constexpr int64_t kLeastInt8Channels = 8;

bool has_constant_weights(Value root) { return root.input(1).is_constant() && root.input(1).type().count() > 0; }

/// Whether each pixel is a row of a Linear as it stands.
bool is_pointwise(const Conv& conv, const Dims& kernel) {
  const Window &window = conv.window, plain;
  return kernel.count() == 1 && conv.groups == 1 && window.strides == plain.strides &&
         window.pads_before == plain.pads_before && window.pads_after == plain.pads_after;
}

/// Replaces Linear and Conv. Weights that several read are packed once, and rows that several read are quantized once.
class Packer {
 public:
  explicit Packer(Precision precision) : precision_(precision) {}

  Value replace(Value root) {
    if (!(root.is<Linear>() || root.is<Conv>()) || !has_constant_weights(root)) return {};
    const Value x = root.input(0), weights = root.input(1), bias = root.input(2);
    const std::optional<Conv> conv = root.as<Conv>();
    const Shape& shape = weights.shape();
    const bool int8 = precision_ == Precision::kInt8 && shape.count_after(0) <= kMaxInt8Depth &&
                      (!conv || shape[3] >= kLeastInt8Channels);
    const auto [panels, scales] = packed(root, conv ? conv->groups : 1, int8);
    if (conv && !is_pointwise(*conv, shape.part(1, 3))) {
      return add_op(PackedConv{shape[0], shape.part(1, 3), conv->window, conv->groups}, {x, panels, scales, bias});
    }
    return add_op(PackedLinear{shape[0]}, {int8 ? quantized(x) : x, panels, scales, bias});
  }

 private:
  std::pair<Value, Value> packed(Value root, int64_t groups, bool int8) {
    const Value weights = root.input(1);
    auto& [panels, scales] = weights_[{weights.id(), groups}];
    if (panels) return {panels, scales};
    const Tensor matrix = weights.tensor().reshaped({weights.shape()[0], weights.shape().count_after(0)});
    if (int8 && !std::ranges::all_of(matrix.values(), [](float weight) { return std::isfinite(weight); })) {
      fail("{} has weights that are infinite or NaN, which int8 cannot hold\n  check that the model is not damaged",
           describe(root.node()));
    }
    const PackedWeights result = int8 ? pack(round_weights(matrix), groups) : pack(matrix, groups);
    panels = root.graph().add_constant(result.panels);
    if (int8) scales = root.graph().add_constant(result.scales);
    return {panels, scales};
  }

  Value quantized(Value x) {
    Value& rows = rows_[x.id()];
    if (!rows) rows = add_op(QuantizeRows{}, {x});
    return rows;
  }

  Precision precision_;
  std::map<std::pair<NodeId, int64_t>, std::pair<Value, Value>> weights_;
  std::map<NodeId, Value> rows_;
};

/// Whether `x` is a packed step whose result only one op reads, and which has room after its activation.
bool can_extend(Value x) { return (x.is<PackedLinear>() || x.is<PackedConv>()) && x.uses() == 1 && !x.input(kGate); }

bool is_activated(Value step) {
  return (step.is<PackedLinear>() ? step.as<PackedLinear>()->activation : step.as<PackedConv>()->activation) !=
         Activation::kNone;
}

Value fuse_activation(Value root) {
  if (!root.is<Unary>()) return {};
  const Value step = root.input(0);
  const std::optional<Activation> activation = activation_of(root.as<Unary>()->function);
  if (!activation || !can_extend(step) || is_activated(step)) return {};
  const auto activated = [&](auto op) {
    op.activation = *activation;
    return add_op(op, step.inputs());
  };
  return step.is<PackedLinear>() ? activated(*step.as<PackedLinear>()) : activated(*step.as<PackedConv>());
}

/// A sum becomes a step's residual, and a product its gate.
Value fuse_operand(Value root) {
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

}  // namespace

Graph lower(Graph graph, Precision precision) {
  Packer packer(precision);
  rewrite_once(graph, {[&](Value root) { return packer.replace(root); }, fuse_activation, fuse_operand});
  return graph;
}

}  // namespace hexport::cpu
