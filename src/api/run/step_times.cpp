#include "api/run/step_times.h"

#include <fmt/core.h>

#include <map>

#include "api/answers/timing.h"
#include "core/executor/aliasing.h"
#include "support/common/failure.h"
#include "support/common/text.h"

namespace hexport::api {
namespace {

constexpr size_t kStepsShown = 20;  // A screenful.

struct StepTime {
  std::string layer, kind;
  Type result;
  double ms;
};

/// The step's name, with the word that tells its uses apart: "ByteConv depthwise".
std::string kind_of(const stored::Node& node) {
  const StepKind& step = *find_step(OpId{node.op()}, all_steps());
  std::string kind = step.name;
  step.describe(span_of(node.attributes()), [&](const Field& field) {
    const std::string_view name = field.name;
    if (field.word != nullptr && (name == "method" || name == "function")) kind += fmt::format(" {}", field.word);
  });
  return kind;
}

/// In the program's order.
std::vector<StepTime> time_steps(Session& session, const stored::Graph& program, int runs) {
  std::vector<std::vector<double>> times(program.nodes()->size());
  for (int run = 0; run < runs; ++run) {
    for (size_t index = 0; const double ms : session.run_and_time_nodes()) times[index++].push_back(ms);
  }
  std::vector<StepTime> steps;
  for (size_t index = 0; index < times.size(); ++index) {
    const stored::Node& node = *program.nodes()->Get(index);
    if (node.role() == stored::Role::Op && !is_view(OpId{node.op()}))
      steps.push_back({node.name()->str(), kind_of(node), *type_of(node), percentile(times[index], 0.5)});
  }
  return steps;
}

}  // namespace

void describe_step_times(Session& session, const stored::Graph& program, int runs, Answer& answer) {
  std::vector<StepTime> steps = time_steps(session, program, runs);
  std::map<std::string, double> by_kind;
  double total = 0;
  answer.json["steps"] = Json::array();
  for (const auto& [layer, kind, result, ms] : steps) {
    answer.json["steps"].push_back({{"layer", layer}, {"kind", kind}, {"result", to_string(result)}, {"ms", ms}});
    by_kind[kind] += ms;
    total += ms;
  }

  const auto share = [&](double ms) {
    return fmt::format("{:9.3f} ms {:5.1f}%", ms, total > 0 ? 100 * ms / total : 0);
  };
  std::multimap<double, std::string, std::greater<>> kinds;
  for (const auto& [kind, ms] : by_kind) kinds.emplace(ms, kind);
  for (const char* label = "by kind"; const auto& [ms, kind] : kinds)
    answer.row(std::exchange(label, ""), fmt::format("{} {}", share(ms), kind));

  std::ranges::stable_sort(steps, std::greater(), &StepTime::ms);
  for (const char* label = "by layer";
       const StepTime& step : std::span(steps).first(std::min(steps.size(), kStepsShown))) {
    answer.row(std::exchange(label, ""),
               fmt::format("{} {}: {} to {}", share(step.ms), step.layer, step.kind, to_string(step.result)));
  }
  if (steps.size() > kStepsShown) answer.row("", fmt::format("and {} more, in --json", steps.size() - kStepsShown));
}

}  // namespace hexport::api
