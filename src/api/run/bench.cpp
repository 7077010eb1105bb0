#include <fmt/core.h>

#include "api/answers/describe_bundle.h"
#include "api/run/run.h"
#include "runtime/qnn/sdk.h"

namespace hexport::api {

Answer bench(const BenchOptions& options, Reporter& reporter) {
  constexpr int kDefaultRuns = 20;
  DeviceSessions sessions(options.session);
  if (is_language_model(sessions.file()))
    return bench_decoder(sessions.file(), options, sessions.timing().load_ms, reporter);
  const uint32_t entry = sessions.default_entry();
  const bool emulated = sessions[entry].uses_npu() && qnn::kEmulated;
  sessions[entry].ignore_ranges();
  sessions.run(entry, noise_for(sessions.file().signature(entry)));
  sessions.repeat(entry, options.runs.value_or(emulated ? 1 : kDefaultRuns), reporter);

  Answer answer;
  answer.text = fmt::format("{} on {}\n", sessions.file().name(), sessions.backend().describe(answer.json));
  describe_estimate(sessions.file(), entry, answer);
  sessions.describe_usage(entry, answer, reporter);
  describe_timing(sessions.timing(), answer);
  return answer;
}

}  // namespace hexport::api
