#include "runtime/generation/step_plan.h"

#include <algorithm>
#include <optional>

namespace hexport {

std::vector<PlannedStep> plan_steps(Span<const StepCost> variants, int64_t length, int64_t count) {
  struct Rest {
    uint64_t cost = 0;
    PlannedStep first{};
  };
  // For each number of tokens done, the cheapest way to finish. Only the last step is padded.
  std::vector<std::optional<Rest>> best(count + 1);
  best[count].emplace();
  for (int64_t done = count - 1; done >= 0; --done) {
    for (size_t index = 0; index < variants.size(); ++index) {
      const auto [tokens, cost, context] = variants[index];
      const int64_t taken = std::min(tokens, count - done);
      if (taken < 1 || length + done + tokens > context || !best[done + taken]) continue;
      const uint64_t total = cost + best[done + taken]->cost;
      if (!best[done] || total < best[done]->cost) best[done] = {total, {index, taken}};
    }
  }
  std::vector<PlannedStep> steps;
  for (int64_t done = 0; done < count && best[done]; done += steps.back().count) steps.push_back(best[done]->first);
  return steps;
}

}  // namespace hexport
