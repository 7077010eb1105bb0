#include "targets/htp/quantize.h"

#include <map>

#include "base/half.h"
#include "graph/build.h"
#include "graph/rewrite.h"
#include "ops/cast.h"
#include "ops/conv.h"
#include "ops/layout.h"
#include "ops/normalize.h"
#include "ops/product.h"
#include "quant/weights.h"
#include "support/failure.h"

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
    return encoding.dtype == dtype && (!symmetric || encoding.zero_point == fit({}).zero_point);
  }

  friend auto operator<=>(const Form&, const Form&) = default;
};

Range range_of(const Node& constant) {
  Range range;
  if (!range.include(constant.tensor().values())) fail("{} holds values that are not finite", describe(constant));
  return range;
}

class Quantizer {
 public:
  Quantizer(const Graph& graph, std::vector<Range> ranges, const Precision& precision, const qnn::Chip& chip)
      : graph_(graph), ranges_(std::move(ranges)), symmetric_(graph.size()), precision_(precision), chip_(chip) {
    for (NodeId id = graph.size() - 1; id >= 0; --id) pass_needs_back(id);
  }

  Value operator()(Graph& into, NodeId id, std::vector<Value> inputs) {
    const Node& node = graph_[id];
    if (node.role == Node::Role::kConstant) return into.add_copy(node, {});  // Each reader encodes it as it needs.
    if (!keeps_encoding(node.op)) adapt_operands(node, inputs);
    const Value value = into.add_copy(node, inputs);
    if (node.type.dtype != DType::kF32) return value;
    if (precision_.activations == DType::kF16) check_fits_half(id);
    value.node().encoding = keeps_encoding(node.op) ? inputs[0].node().encoding
                                                    : Form{precision_.activations, symmetric_[id]}.fit(ranges_[id]);
    return value;
  }

 private:
  /// The second operand of a product, or a norm's gain. If it is not symmetric, results are off by hundreds of steps.
  Form second_operand() const {
    const bool narrow = precision_.activations == DType::kU16 && !chip_.has_16_bit_operands();
    return {narrow ? DType::kU8 : precision_.activations, true};
  }

  /// A value is best made in the encoding in which it will be used, as a conversion costs both time and accuracy.
  void pass_needs_back(NodeId id) {
    const Node& node = graph_[id];
    if (node.op.is<MatMul>() && second_operand().dtype == precision_.activations) symmetric_[node.inputs[1]] = true;
    if (!keeps_encoding(node.op) && !node.op.is<Concat>()) return;
    for (const NodeId input : node.inputs) {
      if (symmetric_[id]) symmetric_[input] = true;
      if (graph_.uses(input) == 1) ranges_[input] = ranges_[id];
    }
  }

  void adapt_operands(const Node& node, std::vector<Value>& inputs) {
    const auto adapt = [&](size_t index, Form form) {
      inputs[index] = in_form(inputs[index], node.inputs[index], form);
    };
    const bool fixed_point = precision_.activations != DType::kF16;
    if (fixed_point && (node.op.is<Linear>() || node.op.is<Conv>())) {
      adapt(0, {precision_.activations});
      return quantize_weights(node, inputs);
    }
    for (size_t index = 0; index < inputs.size(); ++index) {
      if (!inputs[index] || inputs[index].type().dtype != DType::kF32) continue;
      if (fixed_point && node.op.is<Norm>() && index == 1) {
        adapt(index, {second_operand().dtype, second_operand().dtype == DType::kU16});
      } else {
        adapt(index, node.op.is<MatMul>() && index == 1 ? second_operand() : Form{precision_.activations});
      }
    }
  }

  void quantize_weights(const Node& node, std::vector<Value>& inputs) const {
    inputs.resize(3);
    if (!inputs[1].is_constant() || (inputs[2] && !inputs[2].is_constant())) {
      fail("{} has weights that are computed, which the NPU cannot take", describe(node));
    }
    const auto [weights, bias] = quantize_layer(inputs[1].tensor(), inputs[2] ? inputs[2].tensor() : Tensor(),
                                                inputs[0].node().encoding.scale(), precision_.weights);
    inputs[1] = inputs[0].graph().add_constant(weights.codes, weights.encoding);
    inputs[2] = inputs[0].graph().add_constant(bias.codes, bias.encoding);
  }

  Value in_form(Value value, NodeId source, Form form) {
    if (form.suits(value.node().encoding)) return value;
    Value& converted = converted_[{source, form}];
    if (converted) return converted;
    if (value.is_constant()) {
      const Encoding encoding = form.fit(range_of(value.node()));
      return converted = value.graph().add_constant(encoding.quantize(value.tensor()), encoding);
    }
    converted = add_op(Cast{}, {value});
    converted.node().encoding = form.fit(ranges_[source]);
    return converted;
  }

  /// The NPU gives no sign of an overflow: an infinite score comes out of Softmax as a finite, wrong row.
  void check_fits_half(NodeId id) const {
    if (ranges_[id].magnitude() <= kMaxHalf) return;
    fail("{} reaches {:.0f}, beyond fp16's {:.0f}\n  use --precision w8a16 or w16a16", describe(graph_[id]),
         ranges_[id].magnitude(), kMaxHalf);
  }

  const Graph& graph_;
  std::vector<Range> ranges_;
  std::vector<bool> symmetric_;
  std::map<std::pair<NodeId, Form>, Value> converted_;
  const Precision& precision_;
  const qnn::Chip& chip_;
};

}  // namespace

void check_supported(const Precision& precision, const qnn::Chip& chip) {
  if ((precision.weights == DType::kF16 && !chip.has_fp16) ||
      (precision.weights == DType::kI16 && !chip.has_16_bit_operands())) {
    fail("{} (HTP v{}) cannot run {}\n  use --precision w8a16 or w8a8", chip.name, chip.arch, precision.name);
  }
}

bool keeps_encoding(const Op& op) { return op.is<Reshape>() || op.is<Transpose>() || op.is<Slice>(); }

Graph quantize(const Graph& graph, std::vector<Range> ranges, const Precision& precision, const qnn::Chip& chip) {
  return translate(graph, Quantizer(graph, std::move(ranges), precision, chip));
}

}  // namespace hexport::htp
