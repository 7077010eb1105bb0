#include "compiler/targets/htp/lower.h"

#include <cmath>

#include "compiler/ir/interpreter.h"
#include "compiler/ir/layer.h"
#include "compiler/ir/nibbles.h"
#include "compiler/passes/operands.h"
#include "compiler/quant/range.h"
#include "compiler/targets/htp/spec_writer.h"
#include "core/ops/by_index.h"
#include "core/ops/call.h"
#include "core/ops/cast.h"
#include "core/ops/choose.h"
#include "core/ops/conv.h"
#include "core/ops/elementwise.h"
#include "core/ops/gather.h"
#include "core/ops/layout.h"
#include "core/ops/normalize.h"
#include "core/ops/pool.h"
#include "core/ops/product.h"
#include "core/ops/reduce.h"
#include "core/ops/resize.h"
#include "core/ops/sample.h"

namespace hexport::htp {
namespace {

const char* type_for(Unary::Function function) {
  using enum Unary::Function;
  switch (function) {
    case kRelu: return "Relu";
    case kGelu: return "Gelu";
    case kSigmoid: return "Sigmoid";
    case kTanh: return "Tanh";
    case kHardSwish: return "HardSwish";
    case kExp: return "ElementWiseExp";
    case kLog: return "ElementWiseLog";
    case kSqrt: return "ElementWiseSquareRoot";
    case kAbs: return "ElementWiseAbs";
    case kSin: return "ElementWiseSin";
    case kCos: return "ElementWiseCos";
    default: return nullptr;
  }
}

const char* type_for(Binary::Function function) {
  using enum Binary::Function;
  switch (function) {
    case kAdd: return "ElementWiseAdd";
    case kSubtract: return "ElementWiseSubtract";
    case kMultiply: return "ElementWiseMultiply";
    case kDivide: return "ElementWiseDivide";
    case kMin: return "ElementWiseMinimum";
    case kMax: return "ElementWiseMaximum";
    case kPower: return "ElementWisePower";
    case kEqual: return "ElementWiseEqual";
    case kLess: return "ElementWiseLess";
    case kLessOrEqual: return "ElementWiseLessEqual";
    default: return nullptr;
  }
}

/// An equality is always with false here, as `expand_logic` has seen to.
const char* logic_for(Binary::Function function) {
  using enum Binary::Function;
  return function == kMin     ? "ElementWiseAnd"
         : function == kMax   ? "ElementWiseOr"
         : function == kEqual ? "ElementWiseNot"
                              : nullptr;
}

const char* type_for(Reduce::Function function) {
  using enum Reduce::Function;
  switch (function) {
    case kSum: return "ReduceSum";
    case kMean: return "ReduceMean";
    case kMin: return "ReduceMin";
    case kMax: return "ReduceMax";
    default: return nullptr;
  }
}

/// Whether QNN, in this mode, samples the axis where we do.
bool samples_alike(const Resize::Axis& axis, int64_t extent, bool nearest, ResizeMode mode) {
  const double step = mode.align_corners ? (extent - 1.0) / std::max(axis.size - 1.0, 1.0) : 1.0 * extent / axis.size;
  for (int64_t i = 0; i < axis.size; ++i) {
    const double ours = axis.origin + i * double{axis.step};
    const double theirs = mode.half_pixel_centers ? (i + 0.5) * step - 0.5 : i * step;
    if (nearest ? std::max(std::floor(ours), 0.0) != std::floor(theirs) : std::abs(ours - theirs) > 1e-3) return false;
  }
  return true;
}

/// QNN has the output channel last. A language model has billions of bytes to move, which a tile at a time is quick.
Tensor with_channels_last(const Tensor& weights) {
  if (weights.dtype() != DType::kI8) return evaluate(Transpose{{1, 2, 3, 0}}, {weights});
  constexpr int64_t kTile = 64;
  const int64_t channels = weights.shape()[0], depth = weights.shape().count_after(0);
  Tensor turned({DType::kI8, weights.shape().part(1, 4) + Shape{channels}});
  const int8_t* const from = weights.values<int8_t>().data();
  int8_t* const to = turned.writable<int8_t>().data();
  for (int64_t first = 0; first < channels; first += kTile) {
    for (int64_t k = 0, end = std::min(first + kTile, channels); k < depth; ++k) {
      for (int64_t channel = first; channel < end; ++channel) to[k * channels + channel] = from[channel * depth + k];
    }
  }
  return turned;
}

using qnn::DataType;
using Params = std::vector<qnn::ParamSpec>;

class Lowering {
 public:
  Lowering(const Graph& graph, std::string name, const PackagedCalls& packaged)
      : graph_(graph), packaged_(packaged), w_(std::move(name)), tensors_(graph.size(), -1) {}

  qnn::GraphSpec run() && {
    for (const NodeId id : graph_.inputs()) expose(id, graph_[id].name, qnn::TensorRole::kInput);
    for (const GraphOutput& output : graph_.outputs()) expose(output.node, output.name, qnn::TensorRole::kOutput);
    for (id_ = 0; id_ < graph_.size(); ++id_) {
      if (!node().op || node().op.is<Part>()) continue;
      w_.set_scope(node().name);
      const bool has_params =
          lower_as<Clip, Transpose, Slice, Concat, Broadcast, Pad, Gather, Reduce, Linear, MatMul, Conv, Pool, Resize,
                   Norm, Softmax, Call, Binary, GatherElements, TopK, GridSample, GroupNorm>();
      if (!has_params) emit();
    }
    return std::move(w_).finish();
  }

 private:
  const Node& node() const { return graph_[id_]; }
  const Node& operand(size_t index) const { return graph_[node().inputs[index]]; }
  int input(size_t index) { return tensor(node().inputs[index]); }
  int output() { return tensor(id_); }
  int64_t last_axis() const { return node().type.rank() - 1; }

  int tensor(NodeId id) {
    if (tensors_[id] < 0) tensors_[id] = w_.tensor_for(graph_[id]);
    return tensors_[id];
  }

  void expose(NodeId id, const std::string& name, qnn::TensorRole role) {
    qnn::TensorSpec& exposed = w_[tensor(id)];
    exposed.name = name;
    exposed.role = role;
  }

  template <class... Ops>
  bool lower_as() {
    return ((node().op.is<Ops>() && (lower(*node().op.as<Ops>()), true)) || ...);
  }

  std::vector<int> all_inputs() {
    std::vector<int> inputs;
    inputs.reserve(node().inputs.size());
    for (size_t index = 0; index < node().inputs.size(); ++index) inputs.push_back(input(index));
    return inputs;
  }

  /// A QNN node with just the operands that ours has.
  void emit(Params params = {}) {
    std::vector<int> inputs = all_inputs();
    w_.node(qnn_type_of(graph_, node()), std::move(inputs), output(), std::move(params));
  }

  void lower(const Call& op) {
    std::map<int64_t, int> results;
    for (NodeId id = id_ + 1; std::ssize(results) < graph_.uses(id_) && id < graph_.size(); ++id) {
      const auto part = graph_[id].op.as<Part>();
      if (part && graph_[id].inputs[0] == id_) results[part->offset] = tensor(id);
    }
    lower_packaged(packaged_.at(op.callee), all_inputs(), results, w_);
  }

  qnn::ParamSpec pad_amount(const Dims& before, const Dims& after) {
    std::vector<int64_t> pairs;
    for (int axis = 0; axis < before.rank(); ++axis) pairs.insert(pairs.end(), {before[axis], after[axis]});
    return w_.param("pad_amount", {before.rank(), 2}, pairs);
  }

  /// A shuffle of channels into pixels, as after a transposed convolution, is several times as fast by its own name.
  void lower(const Transpose& op) {
    const Node& source = operand(0);
    const Shape& from = source.type.shape;
    const Shape image = source.op.is<Reshape>() ? graph_[source.inputs[0]].type.shape : Shape();
    const bool shuffles = op.order == Dims{0, 2, 1, 3} && image.rank() == 4 && image[1] > 1 &&
                          from[0] == image[0] * image[1] && from[1] == image[2] && from[2] > 1 &&
                          from[3] % from[2] == 0;
    if (!shuffles) return emit({w_.param("perm", op.order)});
    const int64_t side = from[2];
    const int enlarged = w_.tensor_like(output(), {image[0], image[1] * side, image[2] * side, from[3] / side});
    w_.node("DepthToSpace", {w_.reshaped(input(0), image)}, enlarged, {w_.param("block_size", Dims{side, side})});
    w_.node("Reshape", {enlarged}, output());
  }

  void lower(const Concat& op) { emit({w_.param("axis", op.axis)}); }
  void lower(const Gather& op) { emit({w_.param("axis", op.axis, DataType::kInt32)}); }
  void lower(const GatherElements& op) { emit({w_.param("axis", op.axis)}); }
  void lower(const GroupNorm& op) { emit({w_.param("epsilon", op.epsilon), w_.param("group", op.groups)}); }
  void lower(const Pad& op) { emit({w_.param("scheme", int64_t{0}), pad_amount(op.before, op.after)}); }
  void lower(const Norm& op) { emit({w_.param("epsilon", op.epsilon), w_.param("axes", Dims{last_axis()})}); }
  void lower(const Softmax& op) { emit({w_.param("axis", last_axis()), w_.param("beta", op.scale)}); }

  void lower(const Binary& op) {
    if (op.function != Binary::Function::kEqual || operand(0).type.dtype != DType::kBool) return emit();
    w_.node(qnn_type_of(graph_, node()), {input(0)}, output());
  }

  void lower(const GridSample& op) {
    emit({w_.param("align_corners", op.align_corners), w_.param("mode", int64_t{op.nearest}),
          w_.param("padding_mode", int64_t{op.repeats_edge})});
  }

  /// QNN's gives the values too, which nothing reads.
  void lower(const TopK& op) {
    if (op.k == 1) return emit({w_.param("axis", last_axis()), w_.param("keep_dims", true)});
    const int rows = input(0), values = w_.tensor_like(rows, node().type.shape), indices = output();
    w_.node("TopK", {rows}, values, {w_.param("k", op.k), w_.param("largest", op.largest)}).outputs.push_back(indices);
  }

  // Without `transpose_in1` the validator can crash.
  void lower(const MatMul& op) { emit({w_.param("transpose_in0", false), w_.param("transpose_in1", op.transposed)}); }

  /// The bounds are kept to what the output can hold, as QNN quantizes them without saturating.
  void lower(const Clip& op) {
    const Range held = range_of(node().encoding);
    emit({w_.param("min_value", std::max(op.low, held.low)), w_.param("max_value", std::min(op.high, held.high))});
  }

  void lower(const Slice& op) {
    const Shape& shape = operand(0).type.shape;
    std::vector<int64_t> ranges;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      const Slice along = axis == op.axis ? op : Slice{axis, 0, shape[axis]};
      ranges.insert(ranges.end(), {along.start, along.start + (along.count - 1) * along.step + 1, along.step});
    }
    emit({w_.param("ranges", {shape.rank(), 3}, ranges, DataType::kInt32)});
  }

  void lower(const Broadcast& op) {
    const Shape from = with_rank(operand(0).type.shape, op.shape.rank());
    Dims multiples;
    for (int axis = 0; axis < from.rank(); ++axis) multiples.push_back(op.shape[axis] / from[axis]);
    w_.node("Tile", {w_.reshaped(input(0), from)}, output(), {w_.param("multiples", multiples)});
  }

  void lower(const Reduce& op) {
    emit({w_.param("axes", Dims::iota(op.last + 1).part(op.first, op.last + 1)), w_.param("keep_dims", true)});
  }

  void lower(const Pool& op) {
    Params params = {w_.param("filter_size", op.kernel), w_.param("stride", op.window.strides),
                     pad_amount(op.window.pads_before, op.window.pads_after)};
    if (op.function != Pool::Function::kMax) {
      params.push_back(w_.param("count_pad_for_edges", op.function == Pool::Function::kMeanWithPadding));
    }
    emit(std::move(params));
  }

  void lower(const Resize& op) {
    const ResizeMode mode = *resize_mode_of(op, operand(0).type.shape);
    emit({w_.param("align_corners", mode.align_corners), w_.param("half_pixel_centers", mode.half_pixel_centers)});
  }

  void lower(const Linear& /*op*/) {
    const Shape &from = operand(0).type.shape, &to = node().type.shape;
    const Shape kernel{to[-1], 1, 1, from[-1]};
    if (from.rank() == 4) return convolve({}, input(0), kernel, output());
    const int result = w_.tensor_like(output(), {1, 1, to.rows(), to[-1]});
    convolve({}, w_.reshaped(input(0), {1, 1, from.rows(), from[-1]}), kernel, result);
    w_.node("Reshape", {result}, output());
  }

  void lower(const Conv& op) { convolve(op, input(0), operand(1).type.shape, output()); }

  void convolve(const Conv& op, int from, const Shape& kernel, int to) {
    Node weights = operand(1);
    Bytes multipliers;
    if (weights.encoding.four_bits) {
      const Nibbles nibbles(weights.stored, weights.type.shape);
      weights.stored = nibbles.codes, multipliers = nibbles.multipliers.bytes();
    }
    weights.stored = with_channels_last(weights.stored.reshaped(kernel));
    weights.type.shape = weights.stored.shape();
    std::vector<int> inputs = {from, w_.tensor_for(weights)};
    w_[inputs[1]].axis = 3;
    w_[inputs[1]].four_bits = weights.encoding.four_bits;
    w_[inputs[1]].multipliers = multipliers;
    if (node().inputs.size() > 2) inputs.push_back(input(2));

    const std::string type = qnn_type_of(graph_, node());
    Params params = {w_.param("stride", op.window.strides), pad_amount(op.window.pads_before, op.window.pads_after),
                     w_.param("dilation", op.window.dilations)};
    if (type == "Conv2d") params.push_back(w_.param("group", op.groups));
    w_.node(type, inputs, to, std::move(params));
  }

  const Graph& graph_;
  const PackagedCalls& packaged_;
  SpecWriter w_;
  std::vector<int> tensors_;
  NodeId id_ = 0;
};

}  // namespace

std::optional<ResizeMode> resize_mode_of(const Op& op, const Shape& input) {
  const Resize resize = *op.as<Resize>();
  const bool nearest = resize.filter == Resize::Filter::kNearest;
  const bool blurs = resize.antialias && std::max(resize.height.step, resize.width.step) > 1;
  if (resize.filter == Resize::Filter::kCubic || blurs) return std::nullopt;
  for (const ResizeMode mode : {ResizeMode{}, {.align_corners = true}, {.half_pixel_centers = true}}) {
    if (samples_alike(resize.height, input[1], nearest, mode) && samples_alike(resize.width, input[2], nearest, mode))
      return mode;
    if (nearest) break;  // In the other modes QNN also rounds in another way.
  }
  return std::nullopt;
}

const char* qnn_type_of(const Graph& graph, const Node& node) {
  const Op& op = node.op;
  if (const auto unary = op.as<Unary>()) return type_for(unary->function);
  if (const auto binary = op.as<Binary>())
    return graph[node.inputs[0]].type.dtype == DType::kBool ? logic_for(binary->function) : type_for(binary->function);
  if (const auto top = op.as<TopK>()) return top->k > 1 ? "TopK" : top->largest ? "Argmax" : "Argmin";
  if (const auto reduce = op.as<Reduce>()) return type_for(reduce->function);
  if (const auto norm = op.as<Norm>()) return norm->center ? "LayerNorm" : "RmsNorm";
  if (op.is<Conv>()) return is_depthwise(graph, node) ? "DepthWiseConv2d" : "Conv2d";
  if (const auto pool = op.as<Pool>()) {
    if (pool->window.dilations != Dims{1, 1}) return nullptr;
    return pool->function == Pool::Function::kMax ? "PoolMax2d" : "PoolAvg2d";
  }
  if (const auto resize = op.as<Resize>()) {
    if (!resize_mode_of(op, graph[node.inputs[0]].type.shape)) return nullptr;
    return resize->filter == Resize::Filter::kNearest ? "ResizeNearestNeighbor" : "ResizeBilinear";
  }

  // A Linear as a 1x1 convolution costs what FullyConnected does, and keeps the folded shape, which that would flatten.
  // With 4-bit weights, FullyConnected fails to compile or gives garbage, depending on the shape.
  constexpr std::pair<OpId, const char*> kTypes[] = {{Linear::kId, "Conv2d"},
                                                     {MatMul::kId, "MatMul"},
                                                     {Softmax::kId, "Softmax"},
                                                     {Clip::kId, "ReluMinMax"},
                                                     {Cast::kId, "Convert"},
                                                     {Select::kId, "ElementWiseSelect"},
                                                     {Reshape::kId, "Reshape"},
                                                     {Concat::kId, "Concat"},
                                                     {Slice::kId, "StridedSlice"},
                                                     {Transpose::kId, "Transpose"},
                                                     {Broadcast::kId, "Tile"},
                                                     {Pad::kId, "Pad"},
                                                     {Gather::kId, "Gather"},
                                                     {GatherElements::kId, "GatherElements"},
                                                     {GridSample::kId, "GridSample"},
                                                     {GroupNorm::kId, "GroupNorm"},
                                                     {PRelu::kId, "Prelu"}};
  for (const auto& [id, type] : kTypes) {
    if (id == op.kind().id) return type;
  }
  return nullptr;
}

qnn::GraphSpec lower(const Graph& graph, std::string name, const PackagedCalls& packaged) {
  return Lowering(graph, std::move(name), packaged).run();
}

}  // namespace hexport::htp
