#include "compiler/targets/htp/quantize.h"

#include <cfloat>
#include <map>

#include "compiler/ir/build.h"
#include "compiler/ir/layer.h"
#include "compiler/ir/rewrite.h"
#include "compiler/quant/nibble_grid.h"
#include "compiler/targets/htp/placement.h"
#include "core/base/half.h"
#include "core/ops/cast.h"
#include "core/ops/conv.h"
#include "core/ops/gather.h"
#include "core/ops/layout.h"
#include "core/ops/normalize.h"
#include "core/ops/pool.h"
#include "core/ops/product.h"
#include "core/ops/reduce.h"
#include "support/common/failure.h"

namespace hexport::htp {
namespace {

/// What an op needs of an operand.
struct Form {
  DType dtype;
  bool symmetric = false;

  Encoding fit(Range range) const {
    return symmetric ? fit_symmetric_encoding(range, dtype) : fit_encoding(range, dtype);
  }

  bool suits(const Encoding& encoding) const {
    return encoding.dtype == dtype && !encoding.per_channel() &&
           (!symmetric || encoding.zero_point == fit({}).zero_point);
  }

  friend auto operator<=>(const Form&, const Form&) = default;
};

/// Whether the op's output is some of its inputs' elements, or bounds.
bool passes_values(const Op& op) { return keeps_encoding(op) || op.is<Concat>() || bounds_of(op); }

/// Qualcomm's compiler folds a clip into the layer before it, and then counts on the encoding to do the clipping. Where
/// that reaches beyond a bound, a minimum or a maximum has to.
Value bound_explicitly(Value clip) {
  const Encoding encoding = clip.node().encoding;
  const Range held = range_of(encoding), bounds = *bounds_of(clip.op());
  Value value = clip.input(0);
  const auto limit = [&](Binary::Function function, float bound) {
    value = binary(function, value, clip.graph().add_constant(encoding.quantize(Tensor::scalar(bound)), encoding));
    value.node().encoding = encoding;
  };
  if (held.low < bounds.low - encoding.scale()) limit(Binary::Function::kMax, bounds.low);
  if (held.high > bounds.high + encoding.scale()) limit(Binary::Function::kMin, bounds.high);
  return value == clip.input(0) ? clip : value;
}

/// Qualcomm's compiler makes a Pad of a value joined with its own edges, and that ignores a new encoding.
bool joins_one_value(const Op& op, const std::vector<Value>& inputs) {
  const auto whole = [](Value part) {
    while (part.op().has(kRearranges) || part.is<Gather>() || part.is<Broadcast>()) part = part.input(0);
    return part;
  };
  return op.is<Concat>() && std::ranges::all_of(inputs, [&](Value part) { return whole(part) == whole(inputs[0]); });
}

/// A layer in fp16 drops such a bias, though it may be all that keeps a logarithm finite. A sum of its own does not.
bool is_subnormal(const Tensor& bias) {
  Range range;
  range.include(bias.values());
  return range.magnitude() > 0 && range.magnitude() < 0x1p-14f;
}

bool applies(const Node& node, Unary::Function function) { return node.op == Op(Unary{function}); }

/// The encoding that QNN insists on for an op's output, if it does.
Encoding required_encoding(const Node& node, DType width) {
  if (width == DType::kU16 && applies(node, Unary::Function::kTanh)) return {width, {0x1p-15f}, 0x8000};
  if (width == DType::kU16 && applies(node, Unary::Function::kSigmoid)) return {width, {0x1p-16f}, 0};
  return {};
}

class Quantizer {
 public:
  Quantizer(const Graph& graph, const Choices& choices, const qnn::Chip& chip)
      : graph_(graph), choices_(choices), chip_(chip), places_(place_nodes(graph)), needs_(graph.size()) {
    for (NodeId id = graph.size() - 1; id >= 0; --id) pass_needs_back(id);
  }

  Value operator()(Graph& into, NodeId id, std::vector<Value> inputs) {
    const Node& node = graph_[id];
    if (is_conversion(graph_, id) && node.encoding == inputs[0].node().encoding) return inputs[0];
    // Constants and the host's values stay as they are here: each reader on the NPU encodes them as it needs.
    if (places_[id] != Place::kNpu || node.encoding) {
      const Value copy = into.add_copy(node, inputs);
      if (node.op.has(kRearranges) && !inputs[0].is_constant()) copy.node().encoding = inputs[0].node().encoding;
      return copy;
    }

    const DType width = width_of(id, inputs);
    adapt_operands(id, width, inputs);
    if (width == DType::kF16 && is_layer(node) && inputs.size() > 2 && is_subnormal(inputs[2].tensor())) {
      const Value bias = std::exchange(inputs[2], {}), product = into.add_copy(node, inputs), sum = product + bias;
      product.node().encoding = sum.node().encoding = encoding_of(id, width);
      return sum;
    }
    const Value value = into.add_copy(node, inputs);
    if (node.type.dtype != DType::kF32) return value;
    value.node().encoding = keeps_encoding(node.op) || joins_one_value(node.op, inputs) ? inputs[0].node().encoding
                                                                                        : encoding_of(id, width);
    if (node.op.is<Norm>() && !node.op.as<Norm>()->center && width == DType::kU8)
      return round_instead_of_truncating(value);
    return width != DType::kF16 && bounds_of(node.op) ? bound_explicitly(value) : value;
  }

 private:
  /// A value is best made in the encoding in which it will be used, as a conversion costs both time and accuracy.
  struct Need {
    DType symmetric = DType::kNone;  // If it has this type, it should be symmetric.
    Encoding pinned;                 // By the source model.
  };

  /// The second operand of a product, or a norm's gain. If it is not symmetric, results are off by hundreds of steps.
  Form second_operand(NodeId id, DType width) const {
    const bool narrow = choices_.precisions[id].narrow_operands || !chip_.has_16_bit_operands();
    return {width == DType::kU16 && narrow ? DType::kU8 : width, true};
  }

  void pass_needs_back(NodeId id) {
    const Node& node = graph_[id];
    if (node.op.is<MatMul>())
      needs_[node.inputs[1]].symmetric = second_operand(id, choices_.precisions[id].activations).dtype;
    if (is_conversion(graph_, id)) needs_[id].pinned = node.encoding;
    if (!passes_values(node.op) && !is_conversion(graph_, id)) return;
    for (const NodeId input : node.inputs) {
      if (needs_[id].symmetric != DType::kNone) needs_[input].symmetric = needs_[id].symmetric;
      if (graph_.uses(input) == 1) needs_[input].pinned = needs_[id].pinned;
    }
  }

  DType width_of(NodeId id, const std::vector<Value>& inputs) const {
    const bool follows = keeps_encoding(graph_[id].op) && !inputs[0].is_constant() && inputs[0].node().encoding;
    if (follows) return inputs[0].node().encoding.dtype;
    const DType width = needs_[id].pinned ? needs_[id].pinned.dtype : choices_.precisions[id].activations;
    // In 16 bits the logarithm passes every check and gives nonsense.
    if (width == DType::kU16 && applies(graph_[id], Unary::Function::kLog))
      return chip_.has_fp16 ? DType::kF16 : DType::kU8;
    return width;
  }

  Encoding encoding_of(NodeId id, DType width) const {
    if (Encoding required = required_encoding(graph_[id], width)) return required;
    const Need& need = needs_[id];
    if (need.pinned.dtype == width) return need.pinned;
    if (!graph_[id].op.is<Softmax>() || width == DType::kF16) return fit({width, need.symmetric == width}, id);
    // An 8-bit Softmax mistakes any zero point but 0, and truncates its scale to a multiple of 2^-16.
    Encoding encoding = fit({width}, id);
    if (width == DType::kU8) encoding.scales = {std::ceil(encoding.scale() * 0x1p16f) * 0x1p-16f};
    return encoding;
  }

  /// An 8-bit RmsNorm truncates, which has four times the squared error of rounding. Half a step more bias undoes that.
  static Value round_instead_of_truncating(Value norm) {
    Tensor bias = norm.input(2) ? norm.input(2).tensor().clone() : Tensor::filled({norm.shape()[-1]}, 0);
    Range range;
    for (float& value : bias.writable()) value += norm.node().encoding.scale() / 2;
    range.include(bias.values());
    const Encoding encoding = fit_encoding(range, DType::kU8);
    const Value rounding =
        add_op(norm.op(), {norm.input(0), norm.input(1), norm.graph().add_constant(encoding.quantize(bias), encoding)});
    rounding.node().encoding = norm.node().encoding;
    return rounding;
  }

  void adapt_operands(NodeId id, DType width, std::vector<Value>& inputs) {
    const Node& node = graph_[id];
    const bool fixed_point = width != DType::kF16;
    const bool has_weights = fixed_point && is_layer(node), normalizes = node.op.is<Norm>() || node.op.is<GroupNorm>();
    for (size_t index = 0; index < (has_weights ? 1 : inputs.size()); ++index) {
      if (!inputs[index] || inputs[index].type().dtype != DType::kF32) continue;
      Form form{width};
      if (index == 1 && (node.op.is<MatMul>() || normalizes)) form = second_operand(id, width);
      // An 8-bit gain may have any zero point, and so may the second of two 8-bit operands.
      if (form.dtype == DType::kU8 && (normalizes || width == DType::kU8)) form.symmetric = false;
      inputs[index] = in_form(inputs[index], node.inputs[index], form);
      if (node.op.is<MatMul>() && node.port == PortRole::kData) inputs[index] = narrowed_early(inputs[index]);
    }
    if (has_weights) quantize_weights(id, inputs);
  }

  void quantize_weights(NodeId id, std::vector<Value>& inputs) const {
    inputs.resize(3);
    Graph& into = inputs[0].graph();
    const Encoding& input = inputs[0].node().encoding;
    const Node& weights = inputs[1].node();
    RoundedLayer layer{weights.stored, weights.encoding, bias_of(graph_, id)};
    if (!weights.encoding) {
      // With 16-bit weights a dilated convolution is 2% off, which is worse than 8-bit weights are.
      const bool dilated = graph_[id].op.as<Conv>().value_or(Conv()).window.dilations.count() > 1;
      const bool wide = input.dtype == DType::kU16 && choices_.precisions[id].weights == DType::kI16 && !dilated;
      // A channel whose sums are scaled to the output by less than about 2^-24 comes out as garbage. At this least
      // scale a weight's step, times any input, is still only a 64th of the output's.
      const float least_scale = encoding_of(id, input.dtype).scale() / 64 / (input.scale() * input.highest_code());
      const auto [floats, bias] = choices_.refit ? choices_.refit(id) : FloatLayer{weights.tensor(), layer.bias};
      WeightGrid grid = fit_grid(floats, bias, input.scale(), wide ? DType::kI16 : DType::kI8, least_scale);
      if (choices_.precisions[id].four_bits && may_have_4_bits(floats.shape()))
        grid = fit_nibble_grid(floats, grid, choices_.precisions[id].in_blocks ? kWeightBlock : 0);
      layer = choices_.round ? choices_.round(id, grid) : round_to_nearest(floats, bias, grid);
    }
    Encoding bias{DType::kI32, layer.encoding.scales};
    for (float& scale : bias.scales) scale *= input.scale();
    inputs[1] = into.add_constant(layer.codes, layer.encoding);
    inputs[2] = into.add_constant(bias.quantize(layer.bias), bias);
  }

  Value in_form(Value value, NodeId source, Form form) {
    const Encoding& present = value.node().encoding;
    if (form.suits(present)) return value;
    Value& converted = converted_[{source, form}];
    if (converted) return converted;
    if (value.is_constant()) {
      const Encoding encoding = form.fit(range_of_constant(source, form.dtype));
      return converted = value.graph().add_constant(encoding.quantize(value.tensor()), encoding);
    }
    converted =
        add_op(Cast{}, {choices_.guards_inputs && !present ? within_telling(value, source, form.dtype) : value});
    converted.node().encoding = choices_.ranges.empty() && present ? form.fit(range_of(present)) : fit(form, source);
    return converted;
  }

  /// Keys and values are unfolded on their way to a product. Converted before that, they have half the bytes to move.
  static Value narrowed_early(Value converted) {
    const Encoding encoding = converted.node().encoding;
    if (!converted.is<Cast>() || encoding.dtype != DType::kU8) return converted;
    const auto convert = [&](const auto& self, Value value) -> Value {
      const bool unfolds = (value.is<Reshape>() || value.is<Slice>()) && value.node().encoding && value.rank() > 0 &&
                           value.input(0).rank() > 0 && value.shape()[-1] == value.input(0).shape()[-1];
      const Value result =
          unfolds ? value.graph().add_copy(value.node(), {self(self, value.input(0))}) : add_op(Cast{}, {value});
      result.node().encoding = encoding;
      return result;
    };
    const Value source = converted.input(0);
    return source.is<Reshape>() && source.uses() == 1 && source.node().encoding ? convert(convert, source) : converted;
  }

  /// The host drops what no reader could tell apart, so that all else that an encoding would clip is a loss.
  Value within_telling(Value value, NodeId source, DType dtype) const {
    const Range telling =
        choices_.ranges.empty() ? Range{-HUGE_VALF, HUGE_VALF} : choices_.ranges.width_of(dtype).telling[source];
    if (dtype == DType::kF16 || (std::isinf(telling.low) && std::isinf(telling.high))) return value;
    const Value clipped = add_op(Clip{std::max(telling.low, -FLT_MAX), std::min(telling.high, FLT_MAX)}, {value});
    clipped.node().name = value.node().name;
    clipped.node().on_host = true;
    return clipped;
  }

  /// A constant's range may have been narrowed too, if it is a mask.
  Range range_of_constant(NodeId id, DType dtype) const {
    Range range;
    const bool numbers = range.include(graph_[id].tensor().values());
    if (!choices_.ranges.empty()) range = choices_.ranges.of(id, dtype);
    if (!numbers || !range.finite()) fail("{} holds values that are not finite", describe(graph_[id]));
    return range;
  }

  Encoding fit(Form form, NodeId id) const {
    if (choices_.ranges.empty() && form.dtype != DType::kF16) {
      fail(
          "sample inputs are needed to choose the range of {}\n  add --calibrate with a folder of a few dozen typical "
          "inputs",
          describe(graph_[id]));
    }
    const Range range = choices_.ranges.empty() ? Range() : choices_.ranges.of(id, form.dtype);
    if (!range.finite())
      fail("{} is infinite for a calibration input\n  check the inputs, and the model's weights", describe(graph_[id]));
    // The NPU gives no sign of an overflow: an infinite score comes out of Softmax as a finite, wrong row.
    if (form.dtype == DType::kF16 && range.magnitude() > kMaxHalf) {
      fail("{} reaches {:.0f}, beyond fp16's {:.0f}\n  use --precision w8a16 or w16a16", describe(graph_[id]),
           range.magnitude(), kMaxHalf);
    }
    // A value that was always zero may not stay so, and Qualcomm's kernels cannot scale a result up without limit.
    return form.fit(range.magnitude() == 0 ? Range{0, 1} : range);
  }

  const Graph& graph_;
  const Choices& choices_;
  const qnn::Chip& chip_;
  std::vector<Place> places_;
  std::vector<Need> needs_;
  std::map<std::pair<NodeId, Form>, Value> converted_;
};

}  // namespace

bool keeps_encoding(const Op& op) {
  if (const auto reduce = op.as<Reduce>()) {
    return reduce->function == Reduce::Function::kMin || reduce->function == Reduce::Function::kMax;
  }
  if (const auto pool = op.as<Pool>()) return pool->function == Pool::Function::kMax;
  return op.has(kStaysInRange);
}

Graph quantize(const Graph& graph, const Choices& choices, const qnn::Chip& chip) {
  return translate(graph, Quantizer(graph, choices, chip));
}

Graph quantize_blindly(const Graph& graph, std::vector<Precision> precisions, const qnn::Chip& chip) {
  Statistics statistics(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    // Values that happened to share an encoding would let the compiler skip work that real ones need.
    const float extent = 2 + static_cast<float>(id % 64) / 32;
    statistics[id].range = {graph[id].op.is<Softmax>() ? 0.0f : -2.0f, extent};
  }
  return quantize(graph, {fit_ranges(graph, statistics), std::move(precisions)}, chip);
}

}  // namespace hexport::htp
