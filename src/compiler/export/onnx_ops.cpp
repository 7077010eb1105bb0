#include "compiler/export/onnx_ops.h"

#include <numeric>

#include "compiler/ir/interpreter.h"
#include "compiler/ir/tensors.h"
#include "core/ops/by_index.h"
#include "core/ops/cast.h"
#include "core/ops/choose.h"
#include "core/ops/conv.h"
#include "core/ops/elementwise.h"
#include "core/ops/layout.h"
#include "core/ops/normalize.h"
#include "core/ops/pool.h"
#include "core/ops/product.h"
#include "core/ops/reduce.h"
#include "core/ops/resize.h"
#include "core/ops/sample.h"
#include "support/common/failure.h"

namespace hexport {
namespace {

constexpr Dims kChannelsFirst{0, 3, 1, 2}, kChannelsLast{0, 2, 3, 1};

// In the order of each op's Function. Those that take more than a name are dealt with apart.
constexpr const char* kOnnxUnary[] = {"Relu",      "Gelu",     "Gelu",  "",     "Sigmoid", "Tanh",  "Exp",
                                      "HardSwish", "Softplus", "Erf",   "Log",  "Sqrt",    "Abs",   "Sign",
                                      "Floor",     "Ceil",     "Round", "Sin",  "Cos",     "Tan",   "Asin",
                                      "Acos",      "Atan",     "Sinh",  "Cosh", "Asinh",   "Acosh", "Atanh"};
constexpr const char* kOnnxBinary[] = {"Add", "Sub", "Mul",   "Div",  "Mod",        "Pow",
                                       "Min", "Max", "Equal", "Less", "LessOrEqual"};
constexpr const char* kOnnxReduce[] = {"ReduceSum", "ReduceMean", "ReduceProd", "ReduceMin", "ReduceMax"};

template <class Function, size_t Count>
const char* onnx_name(const char* const (&names)[Count], Function function) {
  static_assert(Count == static_cast<size_t>(Function::kCount));
  return names[static_cast<size_t>(function)];
}

/// What resampling one axis makes of the rows of `pixels` [extent, channels]: [axis.size, channels].
Tensor resample_rows(Resize op, const Resize::Axis& axis, const Tensor& pixels) {
  const Shape& shape = pixels.shape();
  op.height = axis;
  op.width = {};
  return evaluate(op, {pixels.reshaped({1, shape[0], 1, shape[1]})}).reshaped({axis.size, shape[1]});
}

Tensor nearest_pixels(const Resize& op, const Resize::Axis& axis, int64_t extent) {
  std::vector<float> indices(extent);
  std::iota(indices.begin(), indices.end(), 0.0f);
  return resample_rows(op, axis, Tensor::of({extent, 1}, indices)).reshaped({axis.size}).to(DType::kI64);
}

Tensor resampling_matrix(const Resize& op, const Resize::Axis& axis, int64_t extent) {
  return resample_rows(op, axis, identity_matrix(extent));
}

bool is_half_pixel(const Resize::Axis& axis, int64_t extent) {
  const Resize::Axis usual = Resize::Axis::half_pixel(extent, axis.size);
  return axis.origin == usual.origin && axis.step == usual.step;
}

/// Where an op needs a Reshape or Transpose beside it, the value between them is rounded as its neighbour is. That
/// changes no number, and leaves each operator between DequantizeLinear and QuantizeLinear, as runtimes look for it.
class OpWriter {
 public:
  OpWriter(const Node& node, OnnxValues& values) : node_(node), values_(values), w_(values.writer()) {}

  std::string run() {
    if (node_.op.has(kStandard)) return write_as_it_stands();
    std::string result;
    if (write_as<Unary, Binary, Clip, Select, Reshape, Transpose, Slice, Broadcast, Pad, Reduce, Linear, MatMul, Conv,
                 Pool, Resize, Norm, Softmax, Cast, Quantize, Dequantize, GroupNorm, GridSample, TopK, FindTrue,
                 Suppress, Shorten>(result)) {
      return result;
    }
    fail("{} cannot be written as ONNX\n  export the bundle with --as context", describe(node_));
  }

 private:
  using W = OnnxWriter;
  using Name = std::string;

  template <class... Ops>
  bool write_as(Name& result) {
    return ((node_.op.is<Ops>() && (result = write(*node_.op.as<Ops>()), true)) || ...);
  }

  bool has(size_t index) const { return index < node_.inputs.size() && node_.inputs[index] != kNoNode; }
  const Node& operand(size_t index) const { return values_.graph()[node_.inputs[index]]; }
  Name input(size_t index) { return has(index) ? values_[node_.inputs[index]] : Name(); }

  Name scalar(float value, DType dtype = DType::kF32) { return w_.constant(Tensor::scalar(value).to(dtype)); }
  Name list(const std::vector<int64_t>& items) { return w_.constant(Tensor::of({std::ssize(items)}, items)); }
  Name list(const Dims& items) { return list(std::vector(items.begin(), items.end())); }
  Name transposed(const Name& x, const Dims& order) {
    return w_.node("Transpose", {x}, {{"perm", W::integers(order)}});
  }
  Name reshaped(const Name& x, const Shape& shape) {
    return w_.node("Reshape", {x, list(shape)}, {{"allowzero", W::integer(1)}});
  }

  Name transposed_input(size_t index, const Dims& order) {
    const Node& from = operand(index);
    const bool stays_codes = from.role == Node::Role::kConstant && (order[0] == 0 || !from.encoding.per_channel());
    if (stays_codes) return values_.constant(evaluate(Transpose{order}, {from.stored}), from.encoding);
    const Name moved = transposed(input(index), order);
    return from.role == Node::Role::kConstant ? moved : values_.rounded(moved, from.encoding);
  }

  Name channels_last(const Name& x) { return transposed(values_.rounded(x, node_.encoding), kChannelsLast); }

  // ONNX does no arithmetic on bools.
  Name number(size_t index) {
    return operand(index).type.dtype == DType::kBool ? w_.cast(input(index), DType::kI32) : input(index);
  }
  Name from_number(const Name& x) { return node_.type.dtype == DType::kBool ? w_.cast(x, DType::kBool) : x; }

  Name write(const Unary& op) {
    const Name x = input(0);
    if (op.function == Unary::Function::kSilu) return w_.node("Mul", {x, w_.node("Sigmoid", {x})});
    if (op.function == Unary::Function::kGeluTanh) return w_.node("Gelu", {x}, {{"approximate", W::text("tanh")}});
    return w_.node(onnx_name(kOnnxUnary, op.function), {x});
  }

  Name write(const Binary& op) {
    W::Attributes attributes;
    if (op.function == Binary::Function::kRemainder) attributes["fmod"] = W::integer(1);
    const Name result = w_.node(onnx_name(kOnnxBinary, op.function), {number(0), number(1)}, attributes);
    return op.function >= Binary::Function::kEqual ? result : from_number(result);
  }

  Name write(const Clip& op) { return w_.node("Clip", {input(0), scalar(op.low), scalar(op.high)}); }
  Name write(const Select& /*op*/) { return from_number(w_.node("Where", {input(0), number(1), number(2)})); }
  Name write(const Reshape& /*op*/) { return reshaped(input(0), node_.type.shape); }
  Name write(const Transpose& op) { return op.order.rank() == 0 ? input(0) : transposed(input(0), op.order); }
  Name write(const Broadcast& op) { return w_.node("Expand", {input(0), list(op.shape)}); }
  Name write(const Cast& op) { return op.dtype == operand(0).type.dtype ? input(0) : w_.cast(input(0), op.dtype); }

  Name write(const Slice& op) {
    const int64_t end = op.start + op.count * op.step;  // ONNX would count a negative one from the back.
    return w_.node("Slice", {input(0), list(Dims{op.start}), list(Dims{end < 0 ? INT64_MIN : end}), list(Dims{op.axis}),
                             list(Dims{op.step})});
  }

  Name write_as_it_stands() {
    W::Names inputs;
    for (size_t index = 0; index < node_.inputs.size(); ++index) inputs.push_back(input(index));
    W::Attributes attributes;
    node_.op.kind().describe(node_.op.attributes(), [&](const Field& field) {
      attributes[field.name] = W::integer(static_cast<int64_t>(field.number));
    });
    return w_.node(node_.op.kind().name, inputs, attributes);
  }

  Name write(const Pad& op) {
    std::vector<int64_t> pads(op.before.begin(), op.before.end());
    pads.insert(pads.end(), op.after.begin(), op.after.end());
    return w_.node("Pad", {input(0), list(pads), scalar(op.value, node_.type.dtype)});
  }

  Name write(const Reduce& op) {
    const Dims axes = Dims::iota(node_.type.rank()).part(op.first, op.last + 1);
    return from_number(w_.node(onnx_name(kOnnxReduce, op.function), {number(0), list(axes)}));
  }

  /// Gemm takes the weights as they lie, and the bias with them.
  Name write(const Linear& /*op*/) {
    const Shape& from = operand(0).type.shape;
    const auto product = [&](const Name& x) {
      return w_.node("Gemm", with_bias({x, input(1)}), {{"transB", W::integer(1)}});
    };
    if (from.rank() == 2) return product(input(0));
    const Name rows = values_.rounded(reshaped(input(0), {from.rows(), from[-1]}), operand(0).encoding);
    return reshaped(values_.rounded(product(rows), node_.encoding), node_.type.shape);
  }

  W::Names with_bias(W::Names inputs) {
    if (has(2)) inputs.push_back(input(2));
    return inputs;
  }

  Name write(const MatMul& op) {
    Dims order = Dims::iota(operand(1).type.rank());
    std::swap(order[-1], order[-2]);
    return w_.node("MatMul", {input(0), op.transposed ? transposed_input(1, order) : input(1)});
  }

  static W::Attributes attributes_of(const Window& window, const Dims& kernel) {
    W::Attributes attributes = {{"kernel_shape", W::integers(kernel)},
                                {"strides", W::integers(window.strides)},
                                {"pads", W::integers(window.pads_before + window.pads_after)}};
    // ONNX Runtime fuses a quantized AveragePool into an operator that refuses this attribute, even at its default.
    if (window.dilations.count() > 1) attributes["dilations"] = W::integers(window.dilations);
    return attributes;
  }

  Name write(const Conv& op) {
    W::Attributes attributes = attributes_of(op.window, operand(1).type.shape.part(1, 3));
    attributes["group"] = W::integer(op.groups);
    const W::Names inputs = with_bias({transposed_input(0, kChannelsFirst), transposed_input(1, kChannelsFirst)});
    return channels_last(w_.node("Conv", inputs, attributes));
  }

  Name write(const Pool& op) {
    W::Attributes attributes = attributes_of(op.window, op.kernel);
    if (op.function == Pool::Function::kMeanWithPadding) attributes["count_include_pad"] = W::integer(1);
    const char* type = op.function == Pool::Function::kMax ? "MaxPool" : "AveragePool";
    return channels_last(w_.node(type, {transposed_input(0, kChannelsFirst)}, attributes));
  }

  /// Ours may put its pixels anywhere, and ONNX's only by a few rules. Beyond the usual one, it is spelled out.
  Name write(const Resize& op) {
    const Shape& from = operand(0).type.shape;
    if (op.filter == Resize::Filter::kNearest) {
      const Name rows =
          w_.node("Gather", {input(0), w_.constant(nearest_pixels(op, op.height, from[1]))}, {{"axis", W::integer(1)}});
      return w_.node("Gather", {rows, w_.constant(nearest_pixels(op, op.width, from[2]))}, {{"axis", W::integer(2)}});
    }
    const Name x = transposed_input(0, kChannelsFirst);
    if (is_half_pixel(op.height, from[1]) && is_half_pixel(op.width, from[2]) && !op.antialias) {
      return channels_last(
          w_.node("Resize", {x, "", "", list(Dims{from[0], from[3], op.height.size, op.width.size})},
                  {{"mode", W::text(name_of(op.filter))},
                   {"cubic_coeff_a", W::real(op.cubic_a)},
                   {"exclude_outside", W::integer(op.exclude_outside && op.filter == Resize::Filter::kCubic)}}));
    }
    const Name rows = w_.node("MatMul", {w_.constant(resampling_matrix(op, op.height, from[1])), x});
    const Tensor across = evaluate(Transpose{{1, 0}}, {resampling_matrix(op, op.width, from[2])});
    return channels_last(w_.node("MatMul", {rows, w_.constant(across)}));
  }

  Name write(const Norm& op) {
    const Name x = input(0), gain = has(1) ? input(1) : w_.constant(Tensor::filled({node_.type.shape[-1]}, 1));
    if (op.center) return w_.node("LayerNormalization", with_bias({x, gain}), {{"epsilon", W::real(op.epsilon)}});
    // RMSNormalization came only with opset 23.
    const Name power = w_.node("ReduceMean", {w_.node("Mul", {x, x}), list(Dims{-1})});
    const Name size = w_.node("Sqrt", {w_.node("Add", {power, scalar(op.epsilon)})});
    const Name scaled = w_.node("Mul", {w_.node("Div", {x, size}), gain});
    return has(2) ? w_.node("Add", {scaled, input(2)}) : scaled;
  }

  Name write(const GroupNorm& op) {
    const Name x = transposed_input(0, kChannelsFirst);
    return channels_last(w_.node("GroupNormalization", {x, input(1), input(2)},
                                 {{"num_groups", W::integer(op.groups)}, {"epsilon", W::real(op.epsilon)}}));
  }

  Name write(const GridSample& op) {
    return channels_last(w_.node("GridSample", {transposed_input(0, kChannelsFirst), input(1)},
                                 {{"mode", W::text(op.nearest ? "nearest" : "linear")},
                                  {"padding_mode", W::text(op.repeats_edge ? "border" : "zeros")},
                                  {"align_corners", W::integer(op.align_corners)}}));
  }

  Name write(const TopK& op) {
    const W::Names results = {w_.fresh_name(), w_.fresh_name()};
    w_.node("", "TopK", {number(0), list(Dims{op.k})}, results, {{"largest", W::integer(op.largest)}});
    return w_.cast(results[1], DType::kI32);
  }

  Name sliced(const Name& x, int64_t axis, int64_t start, int64_t end) {
    return w_.node("Slice", {x, list(Dims{start}), list(Dims{end}), list(Dims{axis})});
  }

  /// As a row of the node's, which is filled up with -1.
  Name filled_up(const Name& indices) {
    const int64_t count = node_.type.shape[-1];
    const Name padded = w_.node("Pad", {reshaped(indices, {-1}), list(Dims{0, count}), scalar(-1, DType::kI64)});
    return w_.cast(sliced(padded, 0, 0, count), DType::kI32);
  }

  Name write(const FindTrue& /*op*/) { return filled_up(w_.node("NonZero", {input(0)})); }

  Name write(const Suppress& op) {
    W::Names rows;
    for (int64_t image = 0; image < node_.type.shape[0]; ++image) {
      const Name boxes = sliced(input(0), 0, image, image + 1), scores = sliced(input(1), 0, image, image + 1);
      for (int64_t kind = 0; kind < node_.type.shape[1]; ++kind) {
        const Name kept = w_.node("NonMaxSuppression",
                                  {boxes, sliced(scores, 1, kind, kind + 1), list(Dims{op.most}), input(2), input(3)});
        rows.push_back(filled_up(sliced(kept, 1, 2, 3)));
      }
    }
    return reshaped(w_.node("Concat", rows, {{"axis", W::integer(0)}}), node_.type.shape);
  }

  Name write(const Shorten& /*op*/) {
    return w_.node("Slice", {input(0), list(Dims::filled(node_.type.rank(), 0)), input(1)});
  }

  Name write(const Softmax& op) {
    return w_.node("Softmax", {op.scale == 1 ? input(0) : w_.node("Mul", {input(0), scalar(op.scale)})});
  }

  Name write(const Quantize& op) {
    return w_.node("QuantizeLinear", {input(0), scalar(op.scale), scalar(op.zero_point, op.dtype)});
  }

  Name write(const Dequantize& op) {
    return w_.node("DequantizeLinear", {input(0), scalar(op.scale), scalar(op.zero_point, operand(0).type.dtype)});
  }

  const Node& node_;
  OnnxValues& values_;
  OnnxWriter& w_;
};

}  // namespace

std::string write_onnx_op(const Node& node, OnnxValues& values) { return OpWriter(node, values).run(); }

}  // namespace hexport
