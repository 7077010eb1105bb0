#include "api/answers/describe_npu_usage.h"

#include <fmt/core.h>

#include "support/common/text.h"

namespace hexport::api {
namespace {

constexpr size_t kLayersShown = 20;  // A screenful.

void describe_layer_costs(const std::vector<qnn::LayerCost>& layers, bool emulated, Answer& answer) {
  uint64_t total = 0;
  for (const auto& [name, cycles] : layers) {
    answer.json["layers"].push_back({{"name", name}, {"cycles", cycles}});
    total += cycles;
  }
  answer.row("layers", emulated ? "the emulator's cycles in the last run, which are no NPU cost"
                                : "the NPU's cycles in the last run; counting them slows it");
  for (const auto& [name, cycles] : std::span(layers).first(std::min(layers.size(), kLayersShown))) {
    const double percent = 100 * static_cast<double>(cycles) / static_cast<double>(std::max<uint64_t>(total, 1));
    answer.row("", fmt::format("{:>12} {:5.1f}% {}", cycles, percent, name));
  }
  if (layers.size() > kLayersShown) answer.row("", fmt::format("and {} more, in --json", layers.size() - kLayersShown));
}

void describe_tuning(const std::vector<qnn::Tuning>& tuning, bool emulated, Answer& answer) {
  std::vector<std::string> applied;
  for (const auto& [name, refusal] : tuning) {
    answer.json["tuning"][name] = {{"applied", refusal.empty()}};
    if (refusal.empty()) {
      applied.push_back(name);
    } else {
      answer.json["tuning"][name]["refusal"] = refusal;
      answer.row("refused", fmt::format("{}{}: {}", name,
                                        name == qnn::Tuning::kClocks ? ", SO THE TIMES MEAN LITTLE" : "", refusal));
    }
  }
  if (!emulated && !applied.empty()) answer.row("in effect", join(applied));
}

}  // namespace

void describe_npu_usage(const qnn::Usage& usage, bool emulated, Answer& answer) {
  answer.json.update({{"shared_buffers", usage.shared_buffers}, {"recoveries", usage.recoveries}});
  describe_tuning(usage.tuning, emulated, answer);
  if (!emulated) answer.row("buffers", usage.shared_buffers ? "shared with the NPU" : "plain");
  if (usage.recoveries != 0)
    answer.row("link", fmt::format("lost and restored {}, which the times include", counted(usage.recoveries, "time")));
  if (!usage.layers.empty()) describe_layer_costs(usage.layers, emulated, answer);
}

void warn_of_slow_clocks(const qnn::Usage& usage, Reporter& reporter) {
  const auto clocks = std::ranges::find(usage.tuning, qnn::Tuning::kClocks, &qnn::Tuning::name);
  if (clocks == usage.tuning.end() || clocks->refusal.empty()) return;
  reporter.warn(fmt::format(
      "the NPU's clocks could not be set ({}): the results are right, but may take twice as long or more, so the times "
      "mean little",
      clocks->refusal));
}

}  // namespace hexport::api
