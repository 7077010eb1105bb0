#include <random>

#include "compiler/pipeline/audit/kernel_audit.h"
#include "compiler/pipeline/decoder/lowering.h"
#include "core/ops/product.h"
#include "support/common/failure.h"

namespace hexport {
namespace {

/// Noise over a part of each input's range, which fills the cache and half opens the mask; and the first few tokens.
std::vector<Tensor> noise_within_ranges(const Graph& graph) {
  constexpr float kShare = 0.25f;
  std::minstd_rand generator;
  std::vector<Tensor> inputs;
  for (const NodeId id : graph.inputs()) {
    const Node& node = graph[id];
    const Range range = node.encoding ? range_of(node.encoding).times(kShare) : Range{0, 16};
    Tensor values({DType::kF32, node.type.shape});
    for (float& x : values.writable()) x = std::uniform_real_distribution(range.low, range.high)(generator);
    inputs.push_back(node.encoding ? node.encoding.dequantize(node.encoding.quantize(values))
                                   : values.to(node.type.dtype));
  }
  return inputs;
}

/// The same detours for the stage that the graph was made from, since all variants must have the same weights.
htp::Detours in_stage(const htp::Detours& detours, const Graph& joined, const Graph& stage) {
  htp::Detours found;
  for (const auto& [culprit, detour] : detours) {
    const Node& node = joined[culprit];
    const size_t before = found.size();
    // The cache is what attention's products read, so those must stay as they are.
    for (NodeId id = 0; id < stage.size() && !node.op.is<MatMul>(); ++id) {
      if (stage[id].name == node.name && stage[id].op == node.op && stage[id].encoding == node.encoding)
        found[id] = detour;
    }
    if (found.size() == before)
      fail("Qualcomm's library goes wrong on {}\n  try other --variants, another --context or another --precision",
           describe(node));
  }
  return found;
}

}  // namespace

size_t audit_stages(std::vector<Graph>& stages, const htp::ContextPlan& plan, const NpuBuild& npu,
                    const Machine& machine, Reporter& reporter) {
  KernelAudit audit(npu, machine, reporter);
  for (size_t index = 0; index < stages.size(); ++index) {
    for (size_t variant = 0; variant < plan.variants.size();) {
      const Graph joined = htp::step_graph(stages, index, index + 1, plan.variants[variant]);
      const htp::Detours detours = audit.examine_pieces(joined, [&] { return noise_within_ranges(joined); });
      if (!detours.empty()) stages[index] = htp::with_detours(stages[index], in_stage(detours, joined, stages[index]));
      variant = detours.empty() ? variant + 1 : 0;
    }
  }
  return audit.passed();
}

}  // namespace hexport
