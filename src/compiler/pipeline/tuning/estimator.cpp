#include "compiler/pipeline/tuning/estimator.h"

#include <mutex>

#include "compiler/ir/work.h"
#include "compiler/pipeline/tuning/digest.h"
#include "compiler/targets/htp/legalize.h"
#include "compiler/targets/htp/pieces.h"
#include "compiler/targets/htp/quantize.h"
#include "support/common/cancel.h"

namespace hexport {
namespace {

/// A second block shows what blocks share, and how one's weights arrive while another computes. That matters to short
/// blocks, where it is also cheap to look.
Graph affordable_digest(const Graph& model) {
  constexpr double kShort = 2e10;  // Multiplications. A block 1024 wide, at 200 tokens, has 2.6 billion.
  Graph digest = digest_of(model, 2);
  return count_multiplications(digest) < kShort ? digest : digest_of(model, 1);
}

}  // namespace

bool is_cheaper(const Cost& cost, const Cost& other, double share) {
  if (!cost || !other) return cost.has_value();
  return cost->uncosted <= other->uncosted && cost->cycles < share * other->cycles;
}

Estimator::Estimator(const Graph& model, const NpuBuild& npu, const Machine& machine)
    : model_(model), npu_(npu), parallel_(machine.parallel), digest_(affordable_digest(model)) {}

std::vector<Cost> Estimator::estimate(const Graph& graph, const std::vector<Design>& designs) {
  std::vector<Cost> costs(designs.size());
  std::mutex mutex;
  const auto cost_of = [&](const Design& design) {
    const Graph legal = htp::legalize(graph, design.formulation);
    const Graph quantized = htp::quantize_blindly(legal, design.mix.precisions_for(legal), chip());
    std::string form = htp::form_of(quantized);
    if (const std::scoped_lock lock(mutex); known_.contains(form)) return known_[form];
    const Cost cost = npu_.estimate(quantized);
    const std::scoped_lock lock(mutex);
    return known_[std::move(form)] = cost;
  };
  run_all(parallel_, designs.size(), [&](size_t index) { costs[index] = cost_of(designs[index]); });
  return costs;
}

}  // namespace hexport
