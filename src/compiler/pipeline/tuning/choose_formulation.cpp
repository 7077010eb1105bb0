#include "compiler/ir/work.h"
#include "compiler/pipeline/tuning/choices.h"
#include "compiler/targets/htp/legalize.h"
#include "support/common/text.h"

namespace hexport {
namespace {

// What the cycles must shrink to. A smaller gain on the digest need not hold for the whole model.
constexpr double kWorthVarying = 0.997;

// A fixed number, so that the count of cores decides nothing.
constexpr size_t kTriedAtOnce = 2;

// Multiplications in a graph that Qualcomm's compiler takes some seconds over.
constexpr double kQuickDigest = 1e10, kQuickModel = 4e10;

// A call to the NPU takes about 300, so nobody would feel a gain on a model that takes less than this.
constexpr double kFeltMicroseconds = 100;

std::string cycles_in_words(const Cost& cost) { return cost ? counted(cost->cycles, "cycle") : "a failure to compile"; }

std::string in_words(const htp::Formulation& formulation) {
  const std::vector<std::string> names = htp::names_of(formulation);
  return names.empty() ? "the default formulation" : join(names);
}

class FormulationSearch {
 public:
  FormulationSearch(Estimator& estimator, const htp::Mix& mix, Reporter& reporter)
      : estimator_(estimator), reporter_(reporter), best_{.mix = mix} {}

  htp::Formulation run() && {
    const bool gained = sweep();
    if (!cost_ || is_quick_enough()) return best_.formulation;
    // What lost beside the first choices may win beside the last.
    if (gained && count_multiplications(estimator_.digest()) < kQuickDigest) sweep();
    const bool is_abridged = estimator_.digest().size() < estimator_.model().size();
    return is_abridged && count_multiplications(estimator_.model()) < kQuickModel ? best_in_full() : best_.formulation;
  }

 private:
  bool is_allowed(const htp::Variation& variation) const {
    return !variation.shares_ranges ||
           (best_.mix.base.activations != DType::kU8 && estimator_.chip().has_16_bit_operands());
  }

  bool is_quick_enough() const {
    return cost_ &&
           1.0 * cost_->microseconds * estimator_.model().size() / estimator_.digest().size() < kFeltMicroseconds;
  }

  std::string written(const htp::Formulation& formulation) const {
    return to_string(htp::legalize(estimator_.digest(), formulation));
  }

  /// Offers each variation in turn. Returns whether any was taken.
  bool sweep() {
    const Span<const htp::Variation> variations = htp::variations();
    const htp::Formulation before = best_.formulation;
    std::string present = written(before);
    for (size_t next = 0; next < variations.size();) {
      std::vector<Design> designs;
      std::vector<size_t> offered;
      for (; next < variations.size() && offered.size() < kTriedAtOnce; ++next) {
        const htp::Formulation varied = htp::toggled(best_.formulation, variations[next]);
        if (!is_allowed(variations[next]) || written(varied) == present) continue;
        designs.push_back({varied, best_.mix}), offered.push_back(next);
      }
      if (const std::optional<size_t> taken = take_first_gain(designs)) {
        next = offered[*taken] + 1;
        present = written(best_.formulation);
      }
      if (is_quick_enough()) next = variations.size();
      reporter_.progress("trying formulations", next, variations.size(), Reporter::Unit::kItems);
    }
    return best_.formulation != before;
  }

  std::optional<size_t> take_first_gain(std::vector<Design> designs) {
    if (designs.empty()) return std::nullopt;
    if (tried_.empty()) designs.push_back(best_);  // It needs a cost only once there is a choice.
    const std::vector<Cost> costs = estimator_.estimate(estimator_.digest(), designs);
    if (tried_.empty()) cost_ = costs.back();
    for (size_t index = 0; index < designs.size(); ++index) {
      if (costs[index]) tried_.emplace(costs[index]->cycles, designs[index].formulation);
    }
    for (size_t index = 0; index < designs.size(); ++index) {
      if (!is_cheaper(costs[index], cost_, kWorthVarying)) continue;
      reporter_.note(fmt::format("{}: {} against {}", in_words(designs[index].formulation),
                                 cycles_in_words(costs[index]), cycles_in_words(cost_)));
      best_ = designs[index], cost_ = costs[index];
      return index;
    }
    return std::nullopt;
  }

  /// Qualcomm's compiler plans a graph as a whole, so forms that are close on the digest can end a tenth apart.
  htp::Formulation best_in_full() {
    constexpr size_t kFinalists = 4;
    constexpr double kClose = 1.08;
    std::vector<Design> finalists = {best_};
    for (const auto& [cycles, formulation] : tried_) {
      if (cycles != cost_->cycles && cycles < kClose * cost_->cycles && finalists.size() < kFinalists)
        finalists.push_back({formulation, best_.mix});
    }
    if (finalists.size() == 1) return best_.formulation;
    const std::vector<Cost> costs = estimator_.estimate(estimator_.model(), finalists);
    size_t winner = 0;
    for (size_t index = 0; index < costs.size(); ++index) {
      if (is_cheaper(costs[index], costs[winner], kWorthVarying)) winner = index;
    }
    return finalists[winner].formulation;
  }

  Estimator& estimator_;
  Reporter& reporter_;
  Design best_;
  Cost cost_;
  std::map<uint64_t, htp::Formulation> tried_;  // By the digest's cycles.
};

}  // namespace

htp::Formulation choose_formulation(Estimator& estimator, const htp::Mix& mix, Reporter& reporter) {
  return FormulationSearch(estimator, mix, reporter).run();
}

}  // namespace hexport
