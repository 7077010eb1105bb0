#include "compiler/targets/htp/simulate.h"

#include <cmath>
#include <map>

#include "compiler/ir/layer.h"
#include "core/base/half.h"
#include "core/ops/elementwise.h"
#include "core/ops/normalize.h"
#include "core/ops/product.h"

namespace hexport::htp {
namespace {

float floor_of(float x) {
  constexpr float kAllIntegers = 0x1p22f;  // Beyond it a step no longer matters, and round_to_even does not hold.
  return std::abs(x) < kAllIntegers ? round_to_even(x - 0.5f) : x;
}

/// A product of a 16-bit operand loses the low bits of its sum: 8 of them, or 16 if both operands have 16 bits.
void truncate_sums(const Graph& graph, const Node& node, Span<float> values) {
  const Encoding &first = graph[node.inputs[0]].encoding, &second = graph[node.inputs[1]].encoding;
  if (first.dtype != DType::kU16) return;
  const float lost = size_of(second.dtype) == 1 ? 256 : 65536;
  const auto width = static_cast<size_t>(node.type.shape[-1]);
  std::vector<float> units(width), inverses(width);
  for (size_t c = 0; c < width; ++c) {
    units[c] = lost * first.scale() * second.scales[second.per_channel() ? c : 0];
    inverses[c] = 1 / units[c];
  }
  for (size_t row = 0; row < values.size(); row += width) {
    for (size_t c = 0; c < width; ++c) values[row + c] = floor_of(values[row + c] * inverses[c]) * units[c];
  }
}

bool is_sigmoid(const Node& node) { return node.op == Op(Unary{Unary::Function::kSigmoid}); }

/// How far below the true value, in steps, an op rounds. 0.5 is truncation.
float rounding_offset(const Node& node) {
  const bool wide = node.encoding.dtype == DType::kU16;
  if (const auto norm = node.op.as<Norm>()) return norm->center ? 0 : 0.5f;
  // Its table is up to four steps off, which is much of a rare event's probability.
  if (wide && is_sigmoid(node)) return 2;
  return wide && node.op.is<Softmax>() ? 0.5f : 0;
}

/// The 16-bit GELU leans towards zero by half a step, but by no more than about 0.0018, which tells where one huge
/// neuron makes the steps coarse. Its straight part also falls short, by 14 steps at the largest.
void truncate_gelu(float step, Span<float> values) {
  constexpr float kMostLean = 0.0018f, kStraightFrom = 4, kGain = 1 - 14.0f / UINT16_MAX;
  const float lean = std::min(step / 2, kMostLean);
  for (float& x : values) x = x > kStraightFrom ? x * kGain : x - std::clamp(x, -lean, lean);
}

/// In fp16 a GELU is folded into the layer before it, as a coarse curve that is ReLU beyond 3.
void coarsen_gelu(Span<const float> inputs, Span<float> values) {
  // Its measured error, in ten-thousandths, in each eighth from -3 to 3.
  constexpr int8_t kErrors[48] = {1, -27, -34, -28, -19, -10, -4, -3, -7, -13, -19, -24, -25, -23, -15, -4,
                                  9, 22,  32,  24,  0,   -6,  -4, -1, 0,  -2,  -4,  4,   29,  37,  30,  17,
                                  5, -5,  -12, -13, -10, -4,  3,  10, 14, 14,  10,  3,   -7,  -11, -4,  26};
  for (size_t i = 0; i < values.size(); ++i) {
    const float x = inputs[i];
    values[i] = std::abs(x) < 2.999f ? values[i] + 1e-4f * kErrors[static_cast<int>((x + 3) * 8)] : std::max(x, 0.0f);
  }
}

/// In fp16 a sigmoid gives 0 for any small probability, as seen up to 0.0013.
void flush_sigmoid(Span<float> values) {
  std::ranges::replace_if(values, [](float probability) { return probability < 0.0015f; }, 0);
}

bool is_gelu(const Node& node) { return node.op == Op(Unary{Unary::Function::kGelu}); }

void round_to(const Encoding& encoding, float offset, Span<float> values) {
  if (encoding.scales.empty()) {
    for (float& x : values) x = from_half(to_half(x));
    return;
  }
  const float scale = encoding.scale(), inverse = 1 / scale;
  const auto lowest = static_cast<float>(encoding.lowest_code() - encoding.zero_point);
  const auto highest = static_cast<float>(encoding.highest_code() - encoding.zero_point);
  for (float& x : values) x = round_to_even(std::min(highest, std::max(lowest, x * inverse - offset))) * scale;
}

}  // namespace

std::vector<Tensor> simulate(const Graph& quantized, const std::vector<Tensor>& inputs, const Machine& machine,
                             const Observer& observe) {
  std::map<NodeId, Tensor> half_layers;  // The results that a GELU may be folded into.
  return interpret(quantized, inputs, machine, [&](NodeId id, Tensor& value) {
    const Node& node = quantized[id];
    if (node.op && node.encoding) {
      const DType width = node.encoding.dtype;
      if (is_layer(node) || node.op.is<MatMul>()) truncate_sums(quantized, node, value.writable());
      if (is_gelu(node) && width == DType::kU16) truncate_gelu(node.encoding.scale(), value.writable());
      if (is_gelu(node) && half_layers.contains(node.inputs[0]))
        coarsen_gelu(half_layers[node.inputs[0]].values(), value.writable());
      if (is_sigmoid(node) && width == DType::kF16) flush_sigmoid(value.writable());
      for (const NodeId input : node.inputs) half_layers.erase(input);
      round_to(node.encoding, rounding_offset(node), value.writable());
    }
    if (observe) observe(id, value);
    if (is_layer(node) && node.encoding.dtype == DType::kF16 && quantized.uses(id) == 1) half_layers[id] = value;
  });
}

}  // namespace hexport::htp
