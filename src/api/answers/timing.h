#pragma once

#include <optional>

#include "api/answers/answer.h"

namespace hexport::api {

/// Where a command's time went, in milliseconds.
struct Timing {
  double load_ms = 0;
  std::vector<double> preprocess_ms;  ///< For each sample: from its decoded file to the model's inputs.
  std::optional<double> first_run_ms;
  std::vector<double> steady_ms;

  void add_run(double milliseconds);
};

/// Does the work, adds the milliseconds that it took to `total`, and returns its result.
auto timed(double& total, const auto& work) {
  const Stopwatch stopwatch;
  auto result = work();
  total += stopwatch.milliseconds();
  return result;
}

/// Interpolates between neighbours, as NumPy does.
double percentile(std::vector<double> values, double fraction);

void describe_time(const char* key, const char* label, double milliseconds, Answer& answer);

/// If the answer's backend is emulated, says what its times are worth.
void disown_emulated_times(Answer& answer);

/// Adds the times and their statistics to the JSON, and rows to the text. There must have been a run; a lone one stands
/// for the steady state too.
void describe_timing(const Timing& timing, Answer& answer);

}  // namespace hexport::api
