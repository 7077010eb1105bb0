#include "runtime/sessions/range_guards.h"

#include <cmath>
#include <set>

#include "core/base/half.h"
#include "core/ops/call.h"
#include "core/ops/cast.h"
#include "core/ops/conv.h"
#include "core/ops/elementwise.h"
#include "core/ops/layout.h"
#include "core/ops/normalize.h"
#include "core/ops/product.h"
#include "core/ops/reduce.h"
#include "runtime/sessions/byte_guards.h"
#include "runtime/sessions/stored_nodes.h"
#include "support/common/failure.h"
#include "support/common/text.h"

namespace hexport {
namespace {

/// A program encodes with a Quantize, or a Cast to f16. A quantized graph has a Cast with an encoding.
std::optional<Quantize> encoding_by(const StoredNodes& nodes, int32_t id) {
  const int32_t input = nodes.input(id, 0);
  if (input < 0 || DType{nodes[input].dtype()} != DType::kF32 || nodes[input].encoding() != nullptr)
    return std::nullopt;
  const std::optional<Cast> cast = nodes.as<Cast>(id);
  if (!cast) return nodes.as<Quantize>(id);
  const stored::Encoding* encoding = nodes[id].encoding();
  if (encoding != nullptr && encoding->scales()->size() == 1)
    return Quantize{DType{encoding->dtype()}, encoding->scales()->Get(0), encoding->zero_point()};
  return encoding != nullptr || cast->dtype == DType::kF16 ? std::optional(Quantize{DType::kF16}) : std::nullopt;
}

/// Names the inputs that a value comes from.
std::string subject_of(const StoredNodes& nodes, int32_t value) {
  std::vector<bool> is_source(value + 1);
  std::vector<std::string> inputs;
  bool computed = false;
  is_source[value] = true;
  for (int32_t id = value; id >= 0; --id) {
    if (!is_source[id]) continue;
    if (nodes[id].role() == stored::Role::Input) inputs.insert(inputs.begin(), "'" + nodes[id].name()->str() + "'");
    computed |= nodes.as<Binary>(id) || nodes.as<Unary>(id) || nodes.as<Call>(id);
    for (size_t index = 0; index < span_of(nodes[id].inputs()).size(); ++index) {
      if (const int32_t input = nodes.input(id, index); input >= 0) is_source[input] = true;
    }
  }
  return fmt::format("{}the input {}", computed ? "what the host computes from " : "", join(inputs, " and "));
}

/// Fails, naming the range, if it would clip any of these values by more than a trace.
void check_handover(const std::string& subject, float low, float high, Span<const float> values) {
  constexpr float kTrace = 0.02f;  // Of the range: a fifth of a standard deviation, or so.
  const float slack = high == kMaxHalf ? 0 : kTrace * (high - low);  // fp16 does not clip, but overflows.
  const float floor = low - slack, ceiling = high + slack;
  int outside = 0;
  for (const float x : values) outside |= static_cast<int>(x < floor) | static_cast<int>(x > ceiling);  // In vectors.
  if (outside != 0) refuse_handover(subject, "the NPU's range", low, high, values);
}

/// What the host hands to the NPU, or to convolutions of bytes, must fit an encoding that calibration chose. Beyond it,
/// values are clipped with no sign.
void guard_handovers(const stored::Graph& graph, bool to_npu, RangeGuards& guards) {
  const StoredNodes nodes(graph);
  for (int32_t id = 0; id < nodes.size(); ++id) {
    const std::optional<Quantize> encoding = encoding_by(nodes, id);
    if (!encoding || (!to_npu && encoding->dtype != DType::kU8)) continue;
    float low = -kMaxHalf, high = kMaxHalf;
    if (encoding->dtype != DType::kF16) {
      const float codes = encoding->dtype == DType::kU8 ? UINT8_MAX : UINT16_MAX;
      low = -static_cast<float>(encoding->zero_point) * encoding->scale;
      high = std::max(low, low + codes * encoding->scale);
    }
    const int32_t value = nodes.input(id, 0);
    const auto check = to_npu ? check_handover : check_fits_bytes;
    guards.emplace(value, on_floats(std::bind_front(check, subject_of(nodes, value), low, high)));
  }
}

/// Whether the op that computed a value has no bound of its own, as a sigmoid or a clip has.
bool is_unbounded(const StoredNodes& nodes, int32_t id) {
  while (nodes.as<Reshape>(id) || nodes.as<Transpose>(id) || nodes.as<Slice>(id)) id = nodes.input(id, 0);
  if (const auto op = nodes.as<Unary>(id))
    return op->function == Unary::Function::kRelu || op->function == Unary::Function::kExp;
  if (const auto op = nodes.as<Binary>(id)) return op->function <= Binary::Function::kDivide;
  if (const auto op = nodes.as<Reduce>(id)) return op->function <= Reduce::Function::kMean;
  return nodes.as<Linear>(id) || nodes.as<Conv>(id) || nodes.as<MatMul>(id) || nodes.as<Norm>(id);
}

/// The values with an encoding that the host reads, or that are outputs.
std::set<int32_t> results_of(const stored::Graph& quantized) {
  const StoredNodes nodes(quantized);
  std::set<int32_t> results;
  const auto note = [&](int32_t id) {
    while (id >= 0 && id < nodes.size() && (nodes.as<Reshape>(id) || nodes.as<Transpose>(id))) id = nodes.input(id, 0);
    if (id >= 0 && id < nodes.size() && nodes[id].encoding() != nullptr && is_unbounded(nodes, id)) results.insert(id);
  };
  for (const stored::Output* output : *quantized.outputs()) note(output->node());
  for (int32_t id = 0; id < nodes.size(); ++id) {
    const bool on_host = nodes[id].encoding() == nullptr && DType{nodes[id].dtype()} == DType::kF32;
    for (size_t index = 0; on_host && index < span_of(nodes[id].inputs()).size(); ++index) note(nodes.input(id, index));
  }
  return results;
}

/// Fails, naming the range, if more than a trace of these values lie at an end.
void check_result(const std::string& layer, float low, float high, Span<const float> values) {
  constexpr size_t kTrace = 500;  // One in so many, in a large result, is an outlier and no reason to refuse the rest.
  size_t stopped = 0;
  for (const float x : values) stopped += static_cast<size_t>(x <= low) | static_cast<size_t>(x >= high);
  if (stopped * kTrace <= values.size()) return;
  fail(
      "this input takes '{}' beyond the NPU's range for it, {:.4g} to {:.4g}, which would clip it\n  compile again "
      "with inputs like it among --calibrate",
      layer, std::isinf(low) ? 0 : low, std::isinf(high) ? 0 : high);
}

/// An input can fit its own range and still take the model beyond what calibration saw. Results then stop at the end of
/// their range, which is the only sign of it: a 16-bit one has headroom, so no right value lies at an end but zero.
/// `graph` is the quantized `source` itself, or the program that was made from it.
void guard_results(const stored::Graph& source, const stored::Graph& graph, RangeGuards& guards) {
  const StoredNodes quantized(source), nodes(graph);
  for (const int32_t result : results_of(source)) {
    const stored::Encoding& encoding = *quantized[result].encoding();
    if (DType{encoding.dtype()} != DType::kU16 || encoding.scales()->size() != 1) continue;
    const float scale = encoding.scales()->Get(0), zero = static_cast<float>(encoding.zero_point());
    const float low = zero > 0 ? (0.5f - zero) * scale : -HUGE_VALF;
    const float high = zero < UINT16_MAX ? (UINT16_MAX - 0.5f - zero) * scale : HUGE_VALF;
    const auto guard = on_floats(std::bind_front(check_result, quantized[result].name()->str(), low, high));
    if (&graph == &source) guards.emplace(result, guard);
    for (int32_t id = 0; id < nodes.size() && &graph != &source; ++id) {
      const std::optional<Dequantize> decoding = nodes.as<Dequantize>(id);
      if (decoding && decoding->scale == scale && decoding->zero_point == encoding.zero_point())
        guards.emplace(id, guard);
    }
  }
}

}  // namespace

void refuse_handover(const std::string& subject, const char* range, float low, float high, Span<const float> values) {
  const auto [least, most] = std::ranges::minmax(values);
  fail(
      "{} ranges from {:.4g} to {:.4g}, but {} for it is {:.4g} to {:.4g}, and would clip it\n  check its units and "
      "its "
      "preprocessing, or compile again with inputs like it among --calibrate",
      subject, least, most, range, low, high);
}

RangeGuards find_range_guards(const stored::Entry& entry, const stored::Graph& graph) {
  RangeGuards guards;
  if (!entry.guards_inputs()) return guards;
  guard_handovers(graph, entry.quantized() != nullptr, guards);
  entry.quantized() != nullptr ? guard_results(*entry.quantized(), graph, guards) : guard_byte_images(graph, guards);
  return guards;
}

}  // namespace hexport
