#include <fmt/core.h>

#include <random>

#include "api/answers/describe_bundle.h"
#include "api/answers/describe_npu_usage.h"
#include "api/run/run.h"
#include "api/run/step_times.h"
#include "runtime/generation/open_decoder.h"
#include "runtime/qnn/sdk.h"
#include "support/common/failure.h"
#include "support/common/text.h"
#include "support/platform/cpu.h"

namespace hexport::api {
namespace {

// Each starts from an empty cache, as in llama.cpp's llama-bench, so that figures can be compared.
constexpr int64_t kPrefillTokens = 512, kDecodeTokens = 128;

Sequence any_tokens(const Decoder& decoder, int64_t count) {
  std::minstd_rand random(1);
  Sequence tokens(std::min(count, decoder.context()));
  for (Position& position : tokens) position.token = static_cast<Token>(random() % decoder.vocabulary());
  return tokens;
}

double tokens_per_second(Decoder& decoder, Span<const Position> tokens, size_t at_once) {
  decoder.rewind(0);
  const Stopwatch stopwatch;
  for (size_t first = 0; first < tokens.size(); first += at_once) decoder.feed(tokens.subspan(first, at_once));
  return static_cast<double>(tokens.size()) * 1000 / stopwatch.milliseconds();
}

/// For a language model, whose file took `opening_ms` to open.
Answer bench_decoder(const BundleFile& file, const BenchOptions& options, double opening_ms, Reporter& reporter) {
  constexpr int kDefaultRuns = 3;  // Each is seconds long, and a mean over hundreds of tokens.
  const bool npu = file.uses_npu();
  if (npu && (qnn::kEmulated || options.session.backend == "sim")) {
    fail(
        "{} is for an NPU, whose speed neither the emulator nor the simulator shows\n  `hexport inspect` "
        "gives an estimate; on the board, run `hexport-runner bench`",
        file.name());
  }
  double load = opening_ms;
  const std::unique_ptr<Decoder> decoder =
      timed(load, [&] { return open_decoder(file, options.session.for_decoder()); });

  const Sequence prompt = any_tokens(*decoder, kPrefillTokens), reply = any_tokens(*decoder, kDecodeTokens);
  tokens_per_second(*decoder, prompt, prompt.size());  // The first run also pays for its memory's pages.
  const int runs = options.runs.value_or(kDefaultRuns);
  std::vector<double> prefills, decodes;
  for (int run = 0; run < runs; ++run) {
    prefills.push_back(tokens_per_second(*decoder, prompt, prompt.size()));
    decodes.push_back(tokens_per_second(*decoder, reply, 1));
    reporter.progress("timing", run + 1, runs, Reporter::Unit::kItems);
  }

  const int threads = threads_or_cores(options.session.threads);
  const double prefill = percentile(prefills, 0.5), decode = percentile(decodes, 0.5);
  Answer answer;
  answer.json = {{"load_ms", load},
                 {"runs", runs},
                 {"prefill_tokens", prompt.size()},
                 {"prefill_tokens_per_s", prefill},
                 {"decode_tokens", reply.size()},
                 {"decode_tokens_per_s", decode}};
  (npu ? Backend{"htp"} : Backend{"cpu", false, "", best_isa(), threads}).describe(answer.json);
  answer.text =
      npu ? fmt::format("{} on the NPU of {}\n", file.name(), file->target()->str())
          : fmt::format("{} on the CPU ({}, {})\n", file.name(), name_of(best_isa()), counted(threads, "thread"));
  answer.row("load", fmt::format("{:.2f} ms", load));
  answer.row("prefill", fmt::format("{:.1f} tokens/s over {}", prefill, counted(prompt.size(), "token")));
  answer.row("decode", fmt::format("{:.1f} tokens/s over {}", decode, counted(reply.size(), "token")));
  if (const std::optional<qnn::Usage> usage = decoder->npu_usage()) {
    describe_npu_usage(*usage, false, answer);
    warn_of_slow_clocks(*usage, reporter);
  }
  return answer;
}

}  // namespace

Answer bench(const BenchOptions& options, Reporter& reporter) {
  constexpr int kDefaultRuns = 20;
  DeviceSessions sessions(options.session);
  if (is_language_model(sessions.file())) {
    if (options.layers) throw UsageError("--layers is not for a language model, whose blocks are all alike");
    return bench_decoder(sessions.file(), options, sessions.timing().load_ms, reporter);
  }
  const uint32_t entry = sessions.default_entry();
  const bool emulated = sessions[entry].uses_npu() && qnn::kEmulated;
  sessions[entry].ignore_ranges();
  sessions.run(entry, noise_for(sessions.file().signature(entry)));
  const int runs = options.runs.value_or(emulated ? 1 : kDefaultRuns);
  sessions.repeat(entry, runs, reporter);

  Answer answer;
  answer.text = fmt::format("{} on {}\n", sessions.file().name(), sessions.backend().describe(answer.json));
  describe_estimate(sessions.file(), entry, answer);
  sessions.describe_usage(entry, answer, reporter);
  describe_timing(sessions.timing(), answer);
  if (options.layers) describe_step_times(sessions[entry], *sessions.file().entry(entry).program(), runs, answer);
  return answer;
}

}  // namespace hexport::api
