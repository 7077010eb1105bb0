#include "compiler/pipeline/audit/audited_build.h"

#include "compiler/ir/work.h"
#include "compiler/pipeline/samples.h"
#include "compiler/targets/htp/simulate.h"
#include "runtime/qnn/sdk.h"
#include "runtime/sessions/session.h"
#include "support/common/failure.h"
#include "support/common/text.h"

namespace hexport {
namespace {

/// None if the whole model is too slow for the emulator.
Dataset samples_for_whole(const Referee& referee, std::optional<int> asked) {
  constexpr double kLongest = 120;  // Seconds.
  const double seconds = count_multiplications(referee.model().graph()) / qnn::kEmulatedProductsPerSecond;
  if (!asked && qnn::kEmulated && seconds > kLongest) return {};
  if (referee.has_real_data()) return spread(referee.fitting(), asked.value_or(1));
  return {1, [&](size_t) { return noise_for(signature_of(referee.model())); }};
}

/// Loads the entry from a bundle of its own, and runs it as a user would.
Score run_whole(const BundleEntry& entry, const BundleContents& contents, const Dataset& samples,
                const Referee& referee, const CompileOptions& options, Reporter& reporter) {
  OutputFile scratch(options.output);
  write_bundle({{entry}, contents.custom_ops, contents.callees, {}, contents.target}, scratch);
  Session session({scratch.contents(), options.output.string()}, 0, options.threads, options.extensions);
  const char* job = qnn::kEmulated ? "checking on the emulator" : "checking";
  size_t done = 0;
  reporter.progress(job, done, samples.size, Reporter::Unit::kItems);
  return referee.score_on(samples, [&](const std::vector<Tensor>& inputs) {
    std::vector<Tensor> outputs = session.run(inputs);
    reporter.progress(job, ++done, samples.size, Reporter::Unit::kItems);
    return outputs;
  });
}

bool take(const htp::Detours& detours, Graph& quantized) {
  if (!detours.empty()) quantized = htp::with_detours(quantized, detours);
  return !detours.empty();
}

}  // namespace

Check build_audited(BundleEntry& entry, BundleContents& contents, const Score& held_out, const Referee& referee,
                    const Goal& goal, const NpuBuild& npu, const CompileOptions& options, Reporter& reporter) {
  // On the same inputs the emulator's error is within a quarter of the simulator's, beyond the kernels' own ripple.
  constexpr double kMostOverSimulated = 2, kRipple = 1e-4;
  if (options.emulate == 0) {
    npu.build(entry, contents);
    return {.skipped = "--emulate 0 turned the emulator off"};
  }

  Graph& quantized = *entry.quantized;
  const auto simulate = [&](const auto& inputs) { return htp::simulate(quantized, inputs, referee.machine()); };
  const auto typical = [&] { return referee.fitting().load(referee.fitting().size / 2); };
  const Dataset samples = samples_for_whole(referee, options.emulate);
  KernelAudit audit(npu, referee.machine(), reporter);
  Check check{.score = {.samples = 1}, .how = qnn::kEmulated ? "emulated" : "measured"};
  for (const size_t callees = contents.callees.size();; contents.callees.resize(callees)) {
    if (take(audit.examine_pieces(quantized, typical), quantized)) continue;
    check.pieces = audit.passed();
    try {
      npu.build(entry, contents);
    } catch (const Failure&) {
      if (take(audit.examine_whole(quantized, typical), quantized)) continue;
      throw;
    }
    if (samples.size == 0) return check;

    check.inputs = referee.has_real_data() ? counted(samples.size, "calibration input") : "noise";
    check.score = run_whole(entry, contents, samples, referee, options, reporter);
    const Score simulated = referee.score_on(samples, simulate);
    if (check.score.loss() <= kMostOverSimulated * std::max(simulated.loss(), held_out.loss()) + kRipple) return check;
    size_t sample = 0;
    while (sample < samples.size &&
           !take(audit.examine_whole(quantized, std::bind_front(samples.load, sample)), quantized))
      ++sample;
    if (sample < samples.size) continue;

    const std::optional<std::string> shortfall = goal.gate_for(referee.model()).shortfall(check.score);
    if (!shortfall) return check;
    throw WorseThanSimulated(fmt::format("{}, {} on {}, where the simulator has {}\n  try another --precision",
                                         *shortfall, check.how, check.inputs, simulated.summary()));
  }
}

}  // namespace hexport
