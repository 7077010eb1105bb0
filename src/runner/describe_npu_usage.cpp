#include "runner/describe_npu_usage.h"

#include <fmt/core.h>

#include "support/text.h"

namespace hexport::cli {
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

}  // namespace

void describe_npu_usage(const qnn::Usage& usage, bool emulated, Answer& answer) {
  answer.json.update({{"shared_buffers", usage.shared_buffers}, {"recoveries", usage.recoveries}});
  if (!emulated) answer.row("buffers", usage.shared_buffers ? "shared with the NPU" : "plain");
  if (usage.recoveries != 0)
    answer.row("link", fmt::format("lost and restored {}, which the times include", counted(usage.recoveries, "time")));
  if (!usage.layers.empty()) describe_layer_costs(usage.layers, emulated, answer);
}

}  // namespace hexport::cli
