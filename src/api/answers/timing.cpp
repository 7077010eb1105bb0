#include "api/answers/timing.h"

#include <fmt/core.h>

#include <cmath>
#include <numeric>

#include "support/common/text.h"

namespace hexport::api {
namespace {

double mean_of(const std::vector<double>& times) {
  return std::reduce(times.begin(), times.end()) / static_cast<double>(times.size());
}

}  // namespace

double percentile(std::vector<double> values, double fraction) {
  std::ranges::sort(values);
  const double position = fraction * static_cast<double>(values.size() - 1);
  const auto below = static_cast<size_t>(position);
  return std::lerp(values[below], values[std::min(below + 1, values.size() - 1)],
                   position - static_cast<double>(below));
}

void Timing::add_run(double milliseconds) {
  if (first_run_ms) return steady_ms.push_back(milliseconds);
  first_run_ms = milliseconds;
}

void describe_time(const char* key, const char* label, double milliseconds, Answer& answer) {
  answer.json[key] = milliseconds;
  answer.row(label, fmt::format("{:.2f} ms", milliseconds));
}

void disown_emulated_times(Answer& answer) {
  if (answer.json.value("emulated", false)) {
    answer.text += "These times are the emulator's. They say nothing of the NPU's speed.\n";
  }
}

void describe_timing(const Timing& timing, Answer& answer) {
  const double first = timing.first_run_ms.value();
  describe_time("load_ms", "load", timing.load_ms, answer);
  if (!timing.preprocess_ms.empty())
    describe_time("preprocess_ms", "preprocess", mean_of(timing.preprocess_ms), answer);
  describe_time("first_run_ms", "first run", first, answer);

  const std::vector<double> times = timing.steady_ms.empty() ? std::vector{first} : timing.steady_ms;
  const double fastest = std::ranges::min(times), median = percentile(times, 0.5), slow = percentile(times, 0.9);
  answer.json.update({{"runs", times.size()},
                      {"mean_ms", mean_of(times)},
                      {"median_ms", median},
                      {"p90_ms", slow},
                      {"p99_ms", percentile(times, 0.99)},
                      {"min_ms", fastest},
                      {"times_ms", times}});
  answer.row("median", fmt::format("{:.2f} ms of {} (fastest {:.2f}, 90th percentile {:.2f})", median,
                                   counted(times.size(), "run"), fastest, slow));
  disown_emulated_times(answer);
}

}  // namespace hexport::api
