#include <fmt/core.h>

#include "cli/describe_bundle.h"
#include "cli/sessions.h"
#include "qnn/sdk.h"
#include "support/failure.h"
#include "support/text.h"

namespace hexport::cli {
namespace {

constexpr int kDefaultRuns = 20;

double time_run(Session& session) {
  const Stopwatch stopwatch;
  session.run();
  return stopwatch.milliseconds();
}

/// Interpolates between neighbours, as NumPy does.
double percentile(const std::vector<double>& sorted, double fraction) {
  const double position = fraction * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<size_t>(position);
  return std::lerp(sorted[below], sorted[std::min(below + 1, sorted.size() - 1)],
                   position - static_cast<double>(below));
}

}  // namespace

Answer bench_command(const BenchOptions& options, Reporter& reporter) {
  if (options.session.backend == "sim") throw UsageError("the simulator models the NPU's arithmetic, not its speed");
  const Stopwatch loading;
  Sessions sessions(options.session);
  const uint32_t entry = sessions.default_entry();
  Session& session = sessions[entry];
  const double load = loading.milliseconds();

  const bool emulated = session.uses_npu() && qnn::kEmulated;
  std::vector<double> times(options.runs.value_or(emulated ? 1 : kDefaultRuns));
  session.set_inputs(noise_for(sessions.file().signature(entry)));
  reporter.progress("timing", 0, times.size(), Reporter::Unit::kItems);
  const double first = time_run(session);
  for (size_t run = 0; run < times.size(); ++run) {
    times[run] = time_run(session);
    reporter.progress("timing", run + 1, times.size(), Reporter::Unit::kItems);
  }
  std::ranges::sort(times);

  Answer answer;
  answer.text = fmt::format("{} on {}\n", sessions.file().name(), sessions.describe_backend(answer.json));
  const double median = percentile(times, 0.5), slow = percentile(times, 0.9);
  answer.json.update({{"load_ms", load},
                      {"first_run_ms", first},
                      {"runs", times.size()},
                      {"median_ms", median},
                      {"min_ms", times.front()},
                      {"p90_ms", slow}});
  answer.row("load", fmt::format("{:.2f} ms", load));
  answer.row("first run", fmt::format("{:.2f} ms", first));
  answer.row("median", fmt::format("{:.2f} ms of {} (fastest {:.2f}, 90th percentile {:.2f})", median,
                                   counted(times.size(), "run"), times.front(), slow));
  if (const Json estimate = estimate_of(sessions.file(), entry); !estimate.is_null()) {
    answer.json["estimate"] = estimate;
    answer.row("estimate", fmt::format("{:.2f} ms on the real NPU, by Qualcomm's compiler",
                                       estimate["microseconds"].get<double>() / 1000));
  }
  if (emulated) answer.text += "These times are the emulator's. They say nothing of the NPU's speed.\n";
  return answer;
}

}  // namespace hexport::cli
