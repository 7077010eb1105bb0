#include <fmt/core.h>

#include "compiler/ir/work.h"
#include "compiler/pipeline/tuning/mixes.h"
#include "compiler/pipeline/tuning/tuned.h"
#include "compiler/quant/stretch.h"
#include "core/ops/attention.h"
#include "support/common/cancel.h"
#include "support/common/failure.h"
#include "support/common/text.h"

namespace hexport {
namespace {

using htp::Precision;

// Rewrites chosen for a precision of its own have not been seen to cut its error to less than this share.
constexpr double kBestCaseShare = 0.3;

// A mix is worth searching for only if this share of the layers could be narrow. Fewer would not repay the conversions.
constexpr double kLeastNarrowShare = 0.15;

constexpr double kSmall = 1e8;  // Multiplications.

/// The estimate leaves the host's work out, so a candidate that gives the host more would only seem faster.
int64_t host_work(const Tuned& tuned) {
  return std::ranges::count_if(tuned.recipe, [](const AppliedTransform& applied) {
    return applied.name == kPrepareOnHost.name || applied.name == kFinishOnHost.name;
  });
}

class PrecisionSearch {
 public:
  PrecisionSearch(const Referee& referee, const Terms& terms, const NpuBuild& npu, Reporter& reporter)
      : referee_(referee),
        terms_(terms),
        gate_(terms.gate),
        npu_(npu),
        reporter_(reporter),
        estimator_(referee.model().graph(), npu, referee.machine()) {}

  Tuned in(const Precision& precision) {
    if (precision.name != htp::kW8A16.name) {
      NpuQuantizer quantizer(referee_, design_for({precision}), npu_.chip(), false, reporter_);
      return uniform(quantizer, precision);
    }
    Tuned usual = prepare_usual();
    if (is_too_quick_to_gain(usual)) return usual;
    if (!gate_.is_safely_met(usual.score)) return without_guess(std::move(usual));
    return fastest(with_narrowings(std::move(usual)));
  }

  Tuned run() {
    Tuned usual = prepare_usual();
    if (std::optional<Tuned> floating = spare_exponentials(usual)) return std::move(*floating);
    // A narrow pass is no reason to save time that nobody would feel.
    const bool is_doubtful = !gate_.is_safely_met(usual.score) && is_too_quick_to_gain(usual);
    return is_doubtful || gate_.shortfall(usual.score) ? widen(std::move(usual)) : narrow(std::move(usual));
  }

 private:
  Design design_for(const htp::Mix& mix) { return {choose_formulation(estimator_, mix, reporter_), mix}; }

  Tuned uniform(NpuQuantizer& quantizer, const Precision& precision) const {
    Tuned tuned = quantizer.tune(htp::Mix{precision});
    reporter_.note(fmt::format("{}: {}, simulated", precision.name, tuned.score.summary()));
    return tuned;
  }

  bool attends() const { return count_ops<Attention>(referee_.model().graph()) > 0; }

  /// The best formulation and rewrites depend on the widths, which depend on them. So they are chosen for a guess.
  Tuned prepare_usual() {
    htp::Mix guess{htp::kW8A16};
    for (const htp::Narrowing& kind : terms_.kinds) {
      if (attends() && terms_.spendable_loss >= kind.usual_from) guess = guess.with(kind);
    }
    usual_.emplace(referee_, design_for(guess), npu_.chip(), true, reporter_);
    return uniform(*usual_, htp::kW8A16);
  }

  /// For when that guess was wrong, and all is to keep 16 bits.
  Tuned without_guess(Tuned usual) {
    if (!attends()) return usual;
    const Design design = design_for({htp::kW8A16});
    if (design.formulation == usual_->formulation()) return usual;
    usual_.emplace(referee_, design, npu_.chip(), true, reporter_);
    Tuned again = uniform(*usual_, htp::kW8A16);
    return gate_.is_safely_met(again.score) || again.score.loss() < usual.score.loss() ? again : usual;
  }

  /// The usual result, and what 8 bits in some kinds of tensor make of it.
  std::vector<Tuned> with_narrowings(Tuned usual) {
    std::vector<Tuned> passing = {std::move(usual)};
    for (const htp::Mix& mix : choose_narrowings(*usual_, estimator_, terms_, reporter_)) {
      if (Tuned tuned = usual_->tune(mix); bears_wider_inputs(tuned)) passing.push_back(std::move(tuned));
    }
    if (passing.size() == 1) passing[0] = without_guess(std::move(passing[0]));
    return passing;
  }

  /// No fixed range holds both an exponential's usual results and those for an input a little wider. A small model
  /// loses no time worth having in floating point.
  std::optional<Tuned> spare_exponentials(const Tuned& usual) try {
    if (referee_.model().preprocessing || !htp::kFp16.runs_on(npu_.chip()) ||
        count_multiplications(usual.reference) > kSmall || !usual_->has_growing_exponential()) {
      return std::nullopt;
    }
    Tuned floating = in(htp::kFp16);
    return gate_.shortfall(floating.score) ? std::nullopt : std::optional(std::move(floating));
  } catch (const Failure&) {  // Some value is beyond its range.
    return std::nullopt;
  }

  /// Only a small model can be, and its estimate is quickly had.
  bool is_too_quick_to_gain(const Tuned& usual) const {
    if (count_multiplications(usual.reference) > kSmall) return false;
    const std::optional<qnn::Estimate> estimate = npu_.estimate(usual.graph);
    return estimate && estimate->microseconds < terms_.least_saving;
  }

  /// 8 bits have no range to spare. A photo's pixels cannot outgrow theirs, but other inputs can, by some way, before
  /// they are refused.
  bool bears_wider_inputs(const Tuned& tuned) const {
    constexpr float kWidestAccepted = 1.5f;
    if (referee_.model().preprocessing) return true;
    // The few that are held out may all be tame, so those that were fitted to are tried too.
    return std::ranges::none_of(
        std::array{referee_.held_out(), referee_.few(referee_.fitting())}, [&](const Dataset& data) {
          const Dataset wider = stretched(referee_.model().graph(), data, kWidestAccepted);
          return gate_.shortfall(referee_.score_on(wider, usual_->simulator_of(tuned.graph))).has_value();
        });
  }

  Tuned narrow(Tuned usual) {
    if (is_too_quick_to_gain(usual)) return usual;
    if (!terms_.narrows_blocks) return fastest(with_narrowings(std::move(usual)));
    const double error = usual_->score_on_few(usual_->quantize(htp::Mix{htp::kW8A8})).loss();
    const double room = gate_.most_loss() - usual.score.loss();
    if (error * kBestCaseShare < gate_.most_loss()) {
      Tuned narrowest = in(htp::kW8A8);
      if (gate_.is_safely_met(narrowest.score) && host_work(narrowest) <= host_work(usual) &&
          bears_wider_inputs(narrowest))
        return fastest({std::move(usual), std::move(narrowest)});
    }
    std::vector<Tuned> passing = with_narrowings(std::move(usual));
    // A transformer's blocks in 8 bits never repay their conversions.
    if (!attends() && error * kLeastNarrowShare < room) {
      for (Tuned& mix : mix_blocks(*usual_, htp::kW8A8, htp::kW8A16, gate_, reporter_)) {
        if (bears_wider_inputs(mix)) passing.push_back(std::move(mix));
      }
    }
    return fastest(std::move(passing));
  }

  // fp16 comes last: it is the slowest, and its estimate leaves kernels out, so it cannot be weighed against the
  // others.
  Tuned widen(Tuned closest) {
    for (const Precision* precision : {&htp::kW16A16, &htp::kFp16}) {
      if (!precision->runs_on(npu_.chip())) continue;
      Tuned wide;
      try {
        // With attention, the usual formulation was chosen for 8-bit keys and values.
        wide = precision == &htp::kFp16 || attends() ? in(*precision) : uniform(*usual_, *precision);
      } catch (const Failure& beyond_its_range) {
        reporter_.note(beyond_its_range.what());
        continue;
      }
      if (gate_.shortfall(wide.score)) {
        if (wide.score.loss() < closest.score.loss()) closest = std::move(wide);
        continue;
      }
      std::vector<Tuned> passing;
      if (precision == &htp::kW16A16) passing = mix_blocks(*usual_, htp::kW8A16, *precision, gate_, reporter_);
      passing.insert(passing.begin(), std::move(wide));
      return fastest(std::move(passing));
    }
    return closest;
  }

  /// Mixing can be slower than not mixing, and 8 bits slower than 16: only the estimate knows. The most accurate come
  /// first, and a later one must save enough time to be worth its error.
  Tuned fastest(std::vector<Tuned> passing) const {
    if (passing.size() == 1) return std::move(passing[0]);
    std::vector<Cost> costs(passing.size());
    run_all(referee_.machine().parallel, passing.size(),
            [&](size_t index) { costs[index] = npu_.estimate(passing[index].graph); });
    size_t best = 0;
    for (size_t index = 0; index < passing.size(); ++index) {
      if (!costs[index]) continue;
      const Tuned& tuned = passing[index];
      const uint64_t time = costs[index]->microseconds;
      reporter_.note(fmt::format("{}: estimated at {:.2f} ms",
                                 tuned.narrowed.empty() ? tuned.precision : "with 8-bit " + join(tuned.narrowed),
                                 static_cast<double>(time) / 1000));
      if (!costs[best] || time + terms_.least_saving < costs[best]->microseconds) best = index;
    }
    return std::move(passing[best]);
  }

  const Referee& referee_;
  const Terms& terms_;
  const Gate& gate_;
  const NpuBuild& npu_;
  Reporter& reporter_;
  Estimator estimator_;
  std::optional<NpuQuantizer> usual_;
};

}  // namespace

Tuned tune_for_npu(const Referee& referee, const Precision& precision, const Terms& terms, const NpuBuild& npu,
                   Reporter& reporter) {
  return PrecisionSearch(referee, terms, npu, reporter).in(precision);
}

Tuned tune_for_gate(const Referee& referee, const Terms& terms, const NpuBuild& npu, Reporter& reporter) {
  return PrecisionSearch(referee, terms, npu, reporter).run();
}

}  // namespace hexport
