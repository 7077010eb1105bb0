#include <set>

#include "compiler/ir/outputs.h"
#include "compiler/ir/work.h"
#include "compiler/pipeline/tuning/choices.h"
#include "compiler/targets/htp/legalize.h"
#include "compiler/targets/htp/quantize.h"
#include "core/ops/attention.h"
#include "core/ops/normalize.h"
#include "support/common/text.h"

namespace hexport {
namespace {

// What the cycles must shrink to. A smaller gain on a block or two need not hold for the whole model.
constexpr double kWorthVarying = 0.997;

/// The model up to the norm that starts its block number `blocks`; all of it if there is none.
Graph first_blocks(const Graph& model, int blocks) {
  NodeId end = kNoNode;
  for (NodeId id = 0; id < model.size(); ++id) {
    if (model[id].op.is<Norm>()) end = id;
    if (!model[id].op.is<Attention>() || blocks-- > 0 || end == kNoNode) continue;
    return with_outputs(model, {{"stream", end}});
  }
  return model;
}

/// A second block shows what blocks share, and how one's weights arrive while another computes. That matters to a
/// deep model of short blocks, where it is also cheap to look.
Graph sample_of(const Graph& model) {
  constexpr int kDeep = 8;
  constexpr double kShortBlock = 4e9;  // Multiplications. A block 1024 wide, at 200 tokens, has 2.6 billion.
  const int blocks = count_ops<Attention>(model);
  return first_blocks(model, blocks >= kDeep && count_multiplications(model) < blocks * kShortBlock ? 2 : 1);
}

/// Nothing for a form that Qualcomm's compiler cannot take.
std::optional<qnn::Estimate> cost_of(const Graph& legal, const htp::Precision& precision, const NpuBuild& npu) {
  return npu.estimate(htp::quantize_blindly(legal, precision, npu.chip()));
}

std::string cycles_in_words(const std::optional<qnn::Estimate>& cost) {
  return cost ? counted(cost->cycles, "cycle") : "a failure to compile";
}

/// A kernel that the estimate leaves out is no saving.
bool is_cheaper(const std::optional<qnn::Estimate>& cost, const std::optional<qnn::Estimate>& best) {
  if (!cost || !best) return cost.has_value();
  return cost->uncosted <= best->uncosted && cost->cycles < kWorthVarying * best->cycles;
}

}  // namespace

htp::Formulation choose_formulation(const Graph& model, const htp::Precision& precision, const NpuBuild& npu,
                                    Reporter& reporter) {
  const Graph sample = sample_of(model);
  const Graph usual = htp::legalize(sample);
  std::set<std::string> tried = {to_string(usual)};
  htp::Formulation best;
  std::optional<qnn::Estimate> best_cost;

  const Span<const htp::Variation> variations = htp::variations();
  for (size_t index = 0; index < variations.size(); ++index) {
    reporter.progress("trying formulations", index, variations.size(), Reporter::Unit::kItems);
    if (variations[index].shares_ranges && precision.activations == DType::kU8) continue;
    htp::Formulation varied = best;
    variations[index].apply(varied);
    const Graph legal = htp::legalize(sample, varied);
    if (!tried.insert(to_string(legal)).second) continue;
    if (tried.size() == 2) best_cost = cost_of(usual, precision, npu);  // Only once there is a choice.
    const std::optional<qnn::Estimate> cost = cost_of(legal, precision, npu);
    reporter.note(
        fmt::format("{}: {} against {}", variations[index].name, cycles_in_words(cost), cycles_in_words(best_cost)));
    if (is_cheaper(cost, best_cost)) std::tie(best, best_cost) = std::pair(varied, cost);
  }
  reporter.progress("trying formulations", variations.size(), variations.size(), Reporter::Unit::kItems);
  return best;
}

}  // namespace hexport
