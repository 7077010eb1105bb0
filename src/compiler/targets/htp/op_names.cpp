#include "compiler/targets/htp/op_names.h"

#include <cmath>

#include "compiler/ir/layer.h"
#include "core/ops/cast.h"
#include "core/ops/conv.h"
#include "core/ops/elementwise.h"
#include "core/ops/gather.h"
#include "core/ops/layout.h"
#include "core/ops/normalize.h"
#include "core/ops/pool.h"
#include "core/ops/product.h"
#include "core/ops/reduce.h"
#include "core/ops/resize.h"

namespace hexport::htp {
namespace {

const char* qnn_type_of(Unary::Function function) {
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

const char* qnn_type_of(Binary::Function function) {
  using enum Binary::Function;
  switch (function) {
    case kAdd: return "ElementWiseAdd";
    case kSubtract: return "ElementWiseSubtract";
    case kMultiply: return "ElementWiseMultiply";
    case kDivide: return "ElementWiseDivide";
    case kMin: return "ElementWiseMinimum";
    case kMax: return "ElementWiseMaximum";
    case kLess: return "ElementWiseLess";
    case kLessOrEqual: return "ElementWiseLessEqual";
    default: return nullptr;
  }
}

const char* qnn_type_of(Reduce::Function function) {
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
  if (const auto unary = op.as<Unary>()) return qnn_type_of(unary->function);
  if (const auto binary = op.as<Binary>()) return qnn_type_of(binary->function);
  if (const auto reduce = op.as<Reduce>()) return qnn_type_of(reduce->function);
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
  constexpr std::pair<OpId, const char*> kTypes[] = {
      {Linear::kId, "Conv2d"},       {MatMul::kId, "MatMul"},  {Softmax::kId, "Softmax"},
      {Clip::kId, "ReluMinMax"},     {Cast::kId, "Convert"},   {Select::kId, "ElementWiseSelect"},
      {Reshape::kId, "Reshape"},     {Concat::kId, "Concat"},  {Slice::kId, "StridedSlice"},
      {Transpose::kId, "Transpose"}, {Broadcast::kId, "Tile"}, {Pad::kId, "Pad"},
      {Gather::kId, "Gather"}};
  for (const auto& [id, type] : kTypes) {
    if (id == op.kind().id) return type;
  }
  return nullptr;
}

}  // namespace hexport::htp
