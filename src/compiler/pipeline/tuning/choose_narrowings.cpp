#include <fmt/core.h>

#include <numeric>

#include "compiler/pipeline/tuning/mixes.h"
#include "support/common/text.h"

namespace hexport {
namespace {

// What the cycles must shrink to, for any accuracy to be given up.
constexpr double kWorthNarrowing = 0.99;

// A kind is worth weighing site by site only if about this share of it could fit, or if most models bear it.
constexpr double kLeastShare = 0.2;

class NarrowingSearch {
 public:
  NarrowingSearch(NpuQuantizer& quantizer, Estimator& estimator, const Terms& terms, Reporter& reporter)
      : quantizer_(quantizer), estimator_(estimator), terms_(terms), reporter_(reporter) {}

  std::vector<htp::Mix> run() && {
    std::vector<Offer> offers;
    for (const htp::Narrowing& kind : terms_.kinds) {
      if (const size_t sites = kind.find(quantizer_.float_graph()).size()) offers.push_back({&kind, sites});
    }
    std::vector<htp::Mix> steps;
    // What a kind saves depends on its neighbours' widths, so those that are left are weighed again after each.
    while (weigh_savings(offers), weigh_harms(offers), !offers.empty()) {
      const auto best =
          std::ranges::max_element(offers, {}, [](const Offer& each) { return each.saving / *each.harm; });
      const size_t kinds_before = mix_.narrowed.size();
      take(*best);
      if (mix_.narrowed.size() > kinds_before) steps.push_back(mix_);
      offers.erase(best);
    }
    return steps;
  }

 private:
  struct Offer {
    const htp::Narrowing* kind;
    size_t sites;
    double saving = 0;           // Of the digest's cycles.
    std::optional<double> harm;  // What it adds to the loss.
  };

  double room() const { return terms_.spendable_loss - loss_; }
  bool is_hopeless(const Offer& offer) const {
    const bool is_usual = terms_.spendable_loss >= offer.kind->usual_from;
    return offer.harm && room() <= (is_usual ? 0 : *offer.harm * kLeastShare);
  }

  void weigh_savings(std::vector<Offer>& offers) {
    std::erase_if(offers, [&](const Offer& offer) { return is_hopeless(offer); });
    if (offers.empty()) return;
    std::vector<Design> designs = {{quantizer_.formulation(), mix_}};
    for (const Offer& offer : offers) designs.push_back({quantizer_.formulation(), mix_.with(*offer.kind)});
    const std::vector<Cost> costs = estimator_.estimate(estimator_.digest(), designs);
    for (size_t index = 1; Offer & offer : offers) {
      const Cost& cost = costs[index++];
      offer.saving = costs[0] && is_cheaper(cost, costs[0], kWorthNarrowing) ? costs[0]->cycles - cost->cycles : 0;
    }
    if (std::ranges::all_of(offers, [](const Offer& offer) { return offer.saving == 0; })) offers.clear();
  }

  /// Errors add up, nearly, so once is enough.
  void weigh_harms(std::vector<Offer>& offers) {
    constexpr double kLeastHarm = 1e-6;
    if (offers.empty() || offers[0].harm) return;
    loss_ = quantizer_.score_on_few(quantizer_.quantize(mix_)).loss();
    for (size_t done = 0; Offer & offer : offers) {
      const double loss = quantizer_.score_on_few(quantizer_.quantize(mix_.with(*offer.kind))).loss();
      offer.harm = std::max(loss - loss_, kLeastHarm);
      reporter_.progress("weighing kinds of tensor", ++done, offers.size(), Reporter::Unit::kItems);
      reporter_.note(
          fmt::format("8-bit {} would add {:.5f} to a loss of {:.5f}", offer.kind->name, *offer.harm, loss_));
    }
  }

  /// Keeps the mix if it passes.
  bool attempt(const htp::Mix& mix) {
    const Score score = quantizer_.score(quantizer_.quantize(mix));
    reporter_.note(fmt::format("with 8-bit {}: {}, simulated", join(mix.in_words()), score.summary()));
    if (!terms_.gate.is_safely_met(score) || score.loss() > terms_.spendable_loss) return false;
    mix_ = mix, loss_ = score.loss();
    return true;
  }

  void take(const Offer& offer) {
    if (offer.saving == 0 || is_hopeless(offer)) return;
    const htp::Mix before = mix_;
    const auto with_sites = [&](Span<const size_t> chosen) {
      std::vector<bool> flags(offer.sites);
      for (const size_t site : chosen) flags[site] = true;
      return before.with(*offer.kind, std::move(flags));
    };
    std::vector<size_t> order(offer.sites);
    std::iota(order.begin(), order.end(), 0);
    if ((*offer.harm < 2 * room() && attempt(with_sites(order))) || offer.sites == 1) return;

    std::vector<double> losses;
    for (const size_t site : order) {
      losses.push_back(quantizer_.score_at_a_glance(quantizer_.quantize(with_sites({&site, 1}))).loss());
      reporter_.progress("weighing layers", losses.size(), order.size(), Reporter::Unit::kItems);
    }
    std::ranges::stable_sort(order, {}, [&](size_t site) { return losses[site]; });
    most_that_pass(order.size(), [&](size_t count) { return attempt(with_sites({order.data(), count})); });
  }

  NpuQuantizer& quantizer_;
  Estimator& estimator_;
  const Terms& terms_;
  Reporter& reporter_;
  htp::Mix mix_{htp::kW8A16};
  double loss_ = 0;
};

}  // namespace

std::vector<htp::Mix> choose_narrowings(NpuQuantizer& quantizer, Estimator& estimator, const Terms& terms,
                                        Reporter& reporter) {
  return NarrowingSearch(quantizer, estimator, terms, reporter).run();
}

size_t most_that_pass(size_t fails, const std::function<bool(size_t)>& passes) {
  size_t most = 0;
  while (fails - most > 1) {
    const size_t count = (most + fails) / 2;
    (passes(count) ? most : fails) = count;
  }
  return most;
}

}  // namespace hexport
