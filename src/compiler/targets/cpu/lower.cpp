#include "compiler/targets/cpu/lower.h"

#include <cmath>
#include <map>

#include "compiler/ir/build.h"
#include "compiler/ir/layer.h"
#include "compiler/ir/rewrite.h"
#include "compiler/targets/cpu/conv_method.h"
#include "compiler/targets/cpu/epilogue.h"
#include "compiler/targets/cpu/pack.h"
#include "core/ops/conv.h"
#include "core/ops/layout.h"
#include "core/ops/product.h"
#include "core/steps/packed.h"
#include "core/steps/quantize_rows.h"
#include "support/common/failure.h"

namespace hexport::cpu {
namespace {

bool has_constant_weights(Value root) { return root.input(1).is_constant() && root.input(1).type().count() > 0; }

/// Whether each output is a Linear of one pixel.
bool is_pointwise(const PackedConv& conv) {
  const Window &window = conv.window, plain;
  return conv.kernel.count() == 1 && conv.groups == 1 && window.pads_before == plain.pads_before &&
         window.pads_after == plain.pads_after;
}

/// The pixels that a pointwise convolution's strides land on.
Value strided(Value x, const Dims& strides) {
  for (const int axis : {1, 2}) {
    const int64_t stride = strides[axis - 1];
    if (stride > 1) x = add_op(Slice{axis, 0, ceil_div(x.shape()[axis], stride), stride}, {x});
  }
  return x;
}

/// Replaces Linear and Conv. Weights that several read are packed once, and rows that several read are quantized once.
class Packer {
 public:
  Packer(Precision precision, const std::set<std::string>& in_float) : precision_(precision), in_float_(in_float) {}

  Value replace(Value root) {
    if (!is_layer(root.node()) || !has_constant_weights(root)) return {};
    const Value x = root.input(0), weights = root.input(1), bias = root.input(2);
    const Shape& shape = weights.shape();
    const bool int8 = precision_ == Precision::kInt8 && suits_int8(root) && !in_float_.contains(root.node().name);
    const PackedConv conv = root.is<Conv>() ? choose_method(root, int8) : PackedConv{};
    const auto [panels, scales] = packed(root, conv, int8);
    if (!is_pointwise(conv) || conv.method != PackedConv::Method::kPatches)
      return add_op(conv, {x, panels, scales, bias});
    return add_op(PackedLinear{shape[0]},
                  {strided(int8 ? quantized(x) : x, conv.window.strides), panels, scales, bias});
  }

 private:
  /// A Linear's weights are those of the default convolution.
  std::pair<Value, Value> packed(Value root, const PackedConv& conv, bool int8) {
    const Value weights = root.input(1);
    const int64_t groups = root.is<Conv>() ? root.as<Conv>()->groups : 1;
    auto& [panels, scales] = weights_[{weights.id(), groups, conv.method, int8}];
    if (panels) return {panels, scales};
    const Tensor matrix = weights.tensor().reshaped({weights.shape()[0], weights.shape().count_after(0)});
    if (int8 && !std::ranges::all_of(matrix.values(), [](float weight) { return std::isfinite(weight); })) {
      fail("{} has weights that are infinite or NaN, which int8 cannot hold\n  check that the model is not damaged",
           describe(root.node()));
    }
    const PackedWeights result =
        int8 ? pack(round_weights(matrix, weights.node().encoding), groups) : pack_for(conv, matrix, groups);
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
  const std::set<std::string>& in_float_;
  std::map<std::tuple<NodeId, int64_t, PackedConv::Method, bool>, std::pair<Value, Value>> weights_;
  std::map<NodeId, Value> rows_;
};

}  // namespace

bool suits_int8(Value layer) {
  return layer.input(1).shape().count_after(0) <= kMaxInt8Depth && (layer.is<Linear>() || gains_from_int8(layer));
}

Graph lower(Graph graph, Precision precision, const std::set<std::string>& in_float) {
  Packer packer(precision, in_float);
  rewrite_once(graph, {[&](Value root) { return packer.replace(root); }, absorb_activation, absorb_operand});
  rewrite_once(graph, {fuse_quantized_norm, absorb_widening});
  return fuse_quantizing(graph);
}

}  // namespace hexport::cpu
