#include <fmt/core.h>

#include <numeric>

#include "compiler/ir/work.h"
#include "compiler/pipeline/tuning/choices.h"
#include "compiler/pipeline/tuning/npu_quantizer.h"
#include "compiler/pipeline/tuning/tuned.h"
#include "compiler/quant/stretch.h"
#include "support/common/failure.h"

namespace hexport {
namespace {

using htp::Precision;

// Rewrites chosen for a precision of its own have not been seen to cut its error to less than this share.
constexpr double kBestCaseShare = 0.3;

// A mix is worth searching for only if this share of the layers could be narrow. Fewer would not repay the conversions.
constexpr double kLeastNarrowShare = 0.15;

constexpr double kSmall = 1e8;  // Multiplications.

Tuned result_of(const NpuQuantizer& quantizer, Graph quantized, std::string precision) {
  Score score = quantizer.score(quantized);
  return {std::move(quantized), quantizer.float_graph(), quantizer.recipe(), std::move(precision), false,
          std::move(score),     quantizer.formulation()};
}

/// The estimate leaves the host's work out, so a candidate that gives the host more would only seem faster.
int64_t host_work(const Tuned& tuned) {
  return std::ranges::count_if(tuned.recipe, [](const AppliedTransform& applied) {
    return applied.name == kPrepareOnHost.name || applied.name == kFinishOnHost.name;
  });
}

Tuned uniform(NpuQuantizer& quantizer, const Precision& precision, Reporter& reporter) {
  Tuned tuned = result_of(quantizer, quantizer.quantize(precision), std::string(precision.name));
  reporter.note(fmt::format("{}: {}, simulated", precision.name, tuned.score.summary()));
  return tuned;
}

/// Makes the least sensitive groups of layers narrow, as many as the gate allows.
class PrecisionMixer {
 public:
  PrecisionMixer(NpuQuantizer& quantizer, const Precision& narrow, const Precision& wide)
      : quantizer_(quantizer), narrow_(narrow), wide_(wide), groups_(group_layers(quantizer.float_graph())) {}

  /// Mixes that meet the gate: that with most narrow groups, and that with most in one run, which converts least.
  std::vector<Tuned> search(const Gate& gate, Reporter& reporter) {
    const std::vector<double> harm = measure_harm(reporter);
    std::vector<int> by_harm(harm.size()), outwards;
    std::iota(by_harm.begin(), by_harm.end(), 0);
    std::ranges::stable_sort(by_harm, {}, [&](int group) { return harm[group]; });
    for (int low = by_harm[0], high = low + 1; low >= 0 || high < std::ssize(harm);) {
      outwards.push_back(high == std::ssize(harm) || (low >= 0 && harm[low] <= harm[high]) ? low-- : high++);
    }
    std::vector<Tuned> mixes;
    for (const std::vector<int>& order : {by_harm, outwards}) {
      if (std::optional<Tuned> mix = longest_passing(order, gate)) mixes.push_back(std::move(*mix));
      if (by_harm == outwards) break;
    }
    return mixes;
  }

 private:
  Graph with_narrow(Span<const int> chosen) {
    std::vector<Precision> precisions;
    for (const int group : groups_.of_node)
      precisions.push_back(std::ranges::count(chosen, group) != 0 ? narrow_ : wide_);
    return quantizer_.quantize(precisions);
  }

  std::vector<double> measure_harm(Reporter& reporter) {
    std::vector<double> harm;
    for (int group = 0; group < groups_.count; ++group) {
      reporter.progress("weighing layers", group, groups_.count, Reporter::Unit::kItems);
      harm.push_back(quantizer_.score_on_few(with_narrow({&group, 1})).loss());
    }
    reporter.progress("weighing layers", harm.size(), harm.size(), Reporter::Unit::kItems);
    return harm;
  }

  std::optional<Tuned> longest_passing(Span<const int> order, const Gate& gate) {
    std::optional<Tuned> best;
    for (size_t passes = 0, fails = order.size(); fails - passes > 1;) {
      const size_t count = (passes + fails) / 2;
      Tuned mix =
          result_of(quantizer_, with_narrow(order.first(count)),
                    fmt::format("{} with {} of {} blocks in {}", wide_.name, count, order.size(), narrow_.name));
      mix.mixed = true;
      const bool passed = gate.is_safely_met(mix.score);
      (passed ? passes : fails) = count;
      if (passed) best = std::move(mix);
    }
    return best;
  }

  NpuQuantizer& quantizer_;
  const Precision &narrow_, &wide_;
  LayerGroups groups_;
};

class PrecisionSearch {
 public:
  PrecisionSearch(const Referee& referee, const Gate& gate, uint64_t least_saving, const NpuBuild& npu,
                  Reporter& reporter)
      : referee_(referee),
        gate_(gate),
        least_saving_(least_saving),
        npu_(npu),
        reporter_(reporter),
        usual_(referee, htp::kW8A16, npu, true, reporter) {}

  Tuned run() {
    Tuned usual = uniform(usual_, htp::kW8A16, reporter_);
    if (std::optional<Tuned> floating = spare_exponentials(usual)) return std::move(*floating);
    // A narrow pass is no reason to save time that nobody would feel.
    const bool is_doubtful = !gate_.is_safely_met(usual.score) && is_too_quick_to_gain(usual);
    return is_doubtful || gate_.shortfall(usual.score) ? widen(std::move(usual)) : narrow(std::move(usual));
  }

 private:
  /// No fixed range holds both an exponential's usual results and those for an input a little wider. A small model
  /// loses no time worth having in floating point.
  std::optional<Tuned> spare_exponentials(const Tuned& usual) const try {
    if (referee_.model().preprocessing || !htp::kFp16.runs_on(npu_.chip()) ||
        count_multiplications(usual.reference) > kSmall || !usual_.has_growing_exponential()) {
      return std::nullopt;
    }
    Tuned floating = tune_for_npu(referee_, htp::kFp16, npu_, reporter_);
    return gate_.shortfall(floating.score) ? std::nullopt : std::optional(std::move(floating));
  } catch (const Failure&) {  // Some value is beyond its range.
    return std::nullopt;
  }

  /// Only a small model can be, and its estimate is quickly had.
  bool is_too_quick_to_gain(const Tuned& usual) const {
    if (count_multiplications(usual.reference) > kSmall) return false;
    const std::optional<qnn::Estimate> estimate = npu_.estimate(usual.graph);
    return estimate && estimate->microseconds < least_saving_;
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
          return gate_.shortfall(referee_.score_on(wider, usual_.simulator_of(tuned.graph))).has_value();
        });
  }

  Tuned narrow(Tuned usual) {
    if (is_too_quick_to_gain(usual)) return usual;
    const double error = usual_.score_on_few(usual_.quantize(htp::kW8A8)).loss();
    const double room = gate_.most_loss() - usual.score.loss();
    std::vector<Tuned> passing = {std::move(usual)};
    if (error * kBestCaseShare < gate_.most_loss()) {
      Tuned narrowest = tune_for_npu(referee_, htp::kW8A8, npu_, reporter_);
      if (gate_.is_safely_met(narrowest.score) && host_work(narrowest) <= host_work(passing[0]) &&
          bears_wider_inputs(narrowest))
        return fastest({std::move(passing[0]), std::move(narrowest)});
    }
    if (error * kLeastNarrowShare < room) {
      for (Tuned& mix : PrecisionMixer(usual_, htp::kW8A8, htp::kW8A16).search(gate_, reporter_)) {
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
        wide = precision == &htp::kFp16 ? tune_for_npu(referee_, *precision, npu_, reporter_)
                                        : uniform(usual_, *precision, reporter_);
      } catch (const Failure& beyond_its_range) {
        reporter_.note(beyond_its_range.what());
        continue;
      }
      if (gate_.shortfall(wide.score)) {
        if (wide.score.loss() < closest.score.loss()) closest = std::move(wide);
        continue;
      }
      std::vector<Tuned> passing;
      if (precision == &htp::kW16A16)
        passing = PrecisionMixer(usual_, htp::kW8A16, *precision).search(gate_, reporter_);
      passing.insert(passing.begin(), std::move(wide));
      return fastest(std::move(passing));
    }
    return closest;
  }

  /// Mixing can be slower than not mixing, and 8 bits slower than 16: only the estimate knows. The first is the most
  /// accurate, and another must save enough time to be worth its error.
  Tuned fastest(std::vector<Tuned> passing) const {
    std::vector<uint64_t> times(passing.size());
    for (size_t index = 0; index < passing.size() && passing.size() > 1; ++index) {
      const std::optional<qnn::Estimate> estimate = npu_.estimate(passing[index].graph);
      times[index] = !estimate ? UINT64_MAX : estimate->microseconds + (index > 0 ? least_saving_ : 0);
      if (!estimate) continue;
      reporter_.note(fmt::format("{}: estimated at {:.2f} ms", passing[index].precision,
                                 static_cast<double>(estimate->microseconds) / 1000));
    }
    return std::move(passing[std::ranges::min_element(times) - times.begin()]);
  }

  const Referee& referee_;
  const Gate& gate_;
  uint64_t least_saving_;
  const NpuBuild& npu_;
  Reporter& reporter_;
  NpuQuantizer usual_;
};

}  // namespace

Tuned tune_for_npu(const Referee& referee, const Precision& precision, const NpuBuild& npu, Reporter& reporter) {
  NpuQuantizer quantizer(referee, precision, npu, false, reporter);
  return uniform(quantizer, precision, reporter);
}

Tuned tune_for_gate(const Referee& referee, const Gate& gate, uint64_t least_saving, const NpuBuild& npu,
                    Reporter& reporter) {
  return PrecisionSearch(referee, gate, least_saving, npu, reporter).run();
}

}  // namespace hexport
