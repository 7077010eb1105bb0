#include "runtime/sessions/input_ranges.h"

#include "core/base/half.h"
#include "core/ops/call.h"
#include "core/ops/cast.h"
#include "core/ops/elementwise.h"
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

}  // namespace

void Handover::check(Span<const float> values) const {
  constexpr float kTrace = 0.02f;  // Of the range: a fifth of a standard deviation, or so.
  const float slack = high == kMaxHalf ? 0 : kTrace * (high - low);  // fp16 does not clip, but overflows.
  const float floor = low - slack, ceiling = high + slack;
  int outside = 0;
  for (const float x : values) outside |= static_cast<int>(x < floor) | static_cast<int>(x > ceiling);  // In vectors.
  if (outside == 0) return;
  const auto [least, most] = std::ranges::minmax(values);
  fail(
      "{} ranges from {:.4g} to {:.4g}, but the NPU's range for it is {:.4g} to {:.4g}, and would clip it\n  check its "
      "units and its preprocessing, or compile again with inputs like it among --calibrate",
      subject, least, most, low, high);
}

std::vector<Handover> find_handovers(const stored::Graph& graph) {
  std::vector<Handover> handovers;
  const StoredNodes nodes(graph);
  for (int32_t id = 0; id < nodes.size(); ++id) {
    const std::optional<Quantize> encoding = encoding_by(nodes, id);
    if (!encoding) continue;
    const int32_t value = nodes.input(id, 0);
    Handover& handover =
        handovers.emplace_back(Handover{static_cast<uint32_t>(value), -kMaxHalf, kMaxHalf, subject_of(nodes, value)});
    if (encoding->dtype == DType::kF16) continue;
    const float codes = encoding->dtype == DType::kU8 ? UINT8_MAX : UINT16_MAX;
    handover.low = -static_cast<float>(encoding->zero_point) * encoding->scale;
    handover.high = std::max(handover.low, handover.low + codes * encoding->scale);
  }
  return handovers;
}

}  // namespace hexport
