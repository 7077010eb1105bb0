#include "runtime/sessions/result_ranges.h"

#include <cmath>
#include <set>

#include "core/ops/cast.h"
#include "core/ops/conv.h"
#include "core/ops/elementwise.h"
#include "core/ops/layout.h"
#include "core/ops/normalize.h"
#include "core/ops/product.h"
#include "core/ops/reduce.h"
#include "runtime/sessions/stored_nodes.h"
#include "support/common/failure.h"

namespace hexport {
namespace {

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

}  // namespace

void Ceiling::check(Span<const float> values) const {
  constexpr size_t kTrace = 500;  // One in so many, in a large result, is an outlier and no reason to refuse the rest.
  size_t stopped = 0;
  for (const float x : values) stopped += static_cast<size_t>(x <= low) | static_cast<size_t>(x >= high);
  if (stopped * kTrace <= values.size()) return;
  fail(
      "this input takes '{}' beyond the NPU's range for it, {:.4g} to {:.4g}, which would clip it\n  compile again "
      "with "
      "inputs like it among --calibrate",
      layer, std::isinf(low) ? 0 : low, std::isinf(high) ? 0 : high);
}

std::vector<Ceiling> find_ceilings(const stored::Graph& source, const stored::Graph& graph) {
  const StoredNodes quantized(source), nodes(graph);
  std::vector<Ceiling> ceilings;
  for (const int32_t result : results_of(source)) {
    const stored::Encoding& encoding = *quantized[result].encoding();
    if (DType{encoding.dtype()} != DType::kU16 || encoding.scales()->size() != 1) continue;
    const float scale = encoding.scales()->Get(0), zero = static_cast<float>(encoding.zero_point());
    Ceiling ceiling{static_cast<uint32_t>(result), zero > 0 ? (0.5f - zero) * scale : -HUGE_VALF,
                    zero < UINT16_MAX ? (UINT16_MAX - 0.5f - zero) * scale : HUGE_VALF,
                    quantized[result].name()->str()};
    if (&graph == &source) ceilings.push_back(ceiling);
    for (int32_t id = 0; id < nodes.size() && &graph != &source; ++id) {
      const std::optional<Dequantize> decoding = nodes.as<Dequantize>(id);
      if (!decoding || decoding->scale != scale || decoding->zero_point != encoding.zero_point()) continue;
      ceiling.value = id;
      ceilings.push_back(ceiling);
    }
  }
  return ceilings;
}

}  // namespace hexport
