#include <set>

#include "compiler/ir/work.h"
#include "compiler/pipeline/decoder/lowering.h"
#include "compiler/pipeline/tuning/estimator.h"
#include "support/common/cancel.h"
#include "support/common/failure.h"

namespace hexport {
namespace {

std::set<int64_t> usual_steps(int64_t context) {
  // Qualcomm's compiler needs over 6 GB for a whole context of 2048, even for a model of 135 million weights.
  constexpr int64_t kMostAtOnce = 512;
  std::set<int64_t> steps = {1, std::min<int64_t>(32, context), std::min<int64_t>(128, context)};
  if (context <= kMostAtOnce) steps.insert(context);
  return steps;
}

std::set<int64_t> usual_shorter_contexts(int64_t context) {
  constexpr int64_t kShortest = 512;  // Below it, nearly all of a step's time goes to the weights.
  std::set<int64_t> contexts;
  for (int64_t shorter = kShortest; shorter * 3 / 2 <= context; shorter *= 2) contexts.insert(shorter);
  return contexts;
}

}  // namespace

htp::ContextPlan plan_contexts(const DecoderCompileOptions& given, int64_t context, const NpuBuild& npu) {
  const auto or_else = [](const std::vector<int64_t>& listed, const std::set<int64_t>& usual) {
    return listed.empty() ? usual : std::set(listed.begin(), listed.end());
  };
  const std::set steps = or_else(given.variants, usual_steps(context));
  const std::set shorter = or_else(given.contexts, usual_shorter_contexts(context));
  if (*steps.begin() != 1) throw UsageError("--variants must include 1, and nothing less");
  if (*steps.rbegin() > context) throw UsageError(fmt::format("--variants may not exceed the context of {}", context));
  if (!shorter.empty() && (*shorter.begin() < 2 || *shorter.rbegin() > context))
    throw UsageError(fmt::format("--contexts must lie between 2 and the context of {}", context));

  htp::ContextPlan plan{npu.options(), context};
  plan.options.shares_weights = true;
  for (const int64_t tokens : steps) plan.variants.push_back({tokens, context});
  for (const int64_t length : shorter) {
    for (const int64_t tokens : steps) {
      if (tokens < length && length < context) plan.variants.push_back({tokens, length});
    }
  }
  return plan;
}

void choose_step_forms(Span<const Graph> stages, htp::ContextPlan& plan, const NpuBuild& npu, const Machine& machine,
                       Reporter& reporter) {
  constexpr double kLeastWorthASearch = 2e6;  // Multiplications in a block, for one token.
  if (count_multiplications(htp::step_graph(stages, 1, 2, plan.variants.front())) < kLeastWorthASearch) return;
  reporter.note("asking Qualcomm's compiler for the fastest form of each step");
  std::vector<htp::Variant> candidates;
  for (const auto& [tokens, context, usual] : plan.variants) {
    if (context < plan.context) continue;
    for (const htp::StepForm& form : htp::step_forms(tokens)) candidates.push_back({tokens, context, form});
  }
  std::vector<Cost> costs(candidates.size());
  run_all(machine.parallel, candidates.size(), [&](size_t index) {
    const Graph block = htp::step_graph(stages, 1, 2, candidates[index]);
    costs[index] = npu.estimate_parts({&block, 1});
  });
  for (htp::Variant& variant : plan.variants) {
    Cost least;
    for (size_t index = 0; index < candidates.size(); ++index) {
      if (candidates[index].tokens == variant.tokens && is_cheaper(costs[index], least))
        variant.form = candidates[index].form, least = costs[index];
    }
  }
}

}  // namespace hexport
