// A bounded number has no exponent. For each length of its whole part, it is a string of digits between two others.

#include <algorithm>
#include <map>
#include <tuple>

#include "tasks/text/grammar/json_rules.h"

namespace hexport {
namespace {

using Rule = Grammar::Rule;
using Bound = std::optional<NumberBound>;

/// An integer fits 64 bits, and a number with a fraction comes through a double unchanged.
constexpr int kMostWholeDigits = 18, kMostDigitsWithFraction = 15;

int64_t power_of_ten(int exponent) { return exponent == 0 ? 1 : 10 * power_of_ten(exponent - 1); }

/// The first number from `low` up to `end` for which a rising condition holds, or else `end`.
int64_t first_that(int64_t low, int64_t end, const auto& holds) {
  while (low < end) {
    const int64_t middle = low + (end - low) / 2;
    holds(middle) ? end = middle : low = middle + 1;
  }
  return low;
}

/// The strings of digits from `low` to `high`, which are as long as each other, with a point after the first `whole`.
/// Zeros at the end of a fraction may be left out.
class DigitRange {
 public:
  DigitRange(Grammar& grammar, std::string low, std::string high, size_t whole)
      : grammar_(grammar), low_(std::move(low)), high_(std::move(high)), whole_(whole) {}

  /// From a place on, after digits that so far equal those of the lowest, of the highest, of both or of neither.
  Rule from(size_t at, bool hugs_low, bool hugs_high) {
    if (at == low_.size()) return Grammar::kEmpty;
    if (const auto known = rules_.find({at, hugs_low, hugs_high}); known != rules_.end()) return known->second;
    const char least = hugs_low ? low_[at] : '0', most = hugs_high ? high_[at] : '9';
    const auto digits = [&](int first, int last) {
      if (first > last) return Grammar::kNothing;
      return grammar_.sequence({at == whole_ ? grammar_.literal(".") : Grammar::kEmpty, grammar_.byte(first, last),
                                from(at + 1, hugs_low && first == least, hugs_high && last == most)});
    };
    const bool may_end = at >= whole_ && (!hugs_low || low_.find_first_not_of('0', at) == std::string::npos);
    const Rule rule =
        grammar_.choice({digits(least, least), digits(least + 1, most - 1),
                         digits(std::max<int>(most, least + 1), most), may_end ? Grammar::kEmpty : Grammar::kNothing});
    return rules_[{at, hugs_low, hugs_high}] = rule;
  }

 private:
  Grammar& grammar_;
  std::string low_, high_;
  size_t whole_;
  std::map<std::tuple<size_t, bool, bool>, Rule> rules_;
};

/// The numbers from 0 up that lie within the bounds.
Rule magnitudes(Grammar& grammar, bool is_integer, const Bound& low, const Bound& high) {
  std::vector<Rule> lengths;
  for (int whole = 1; whole <= kMostWholeDigits; ++whole) {
    const int fraction = is_integer ? 0 : std::max(kMostDigitsWithFraction - whole, 0), digits = whole + fraction;
    const auto passes = [&](int64_t units, const NumberBound& bound, bool only_beyond) {
      const long double value = fraction == 0
                                    ? static_cast<long double>(units)
                                    : static_cast<double>(units) / static_cast<double>(power_of_ten(fraction));
      return only_beyond ? value > bound.value : value >= bound.value;
    };
    const int64_t first = first_that(whole == 1 ? 0 : power_of_ten(digits - 1), power_of_ten(digits),
                                     [&](int64_t units) { return !low || passes(units, *low, low->is_excluded); });
    const int64_t end = first_that(first, power_of_ten(digits),
                                   [&](int64_t units) { return high && passes(units, *high, !high->is_excluded); });
    const auto spelt = [&](int64_t units) { return std::to_string(power_of_ten(digits) + units).substr(1); };
    if (first < end) lengths.push_back(DigitRange(grammar, spelt(first), spelt(end - 1), whole).from(0, true, true));
  }
  return grammar.choice(lengths);
}

Bound negated(const Bound& bound) { return bound ? Bound({-bound->value, bound->is_excluded}) : std::nullopt; }

}  // namespace

Rule JsonRules::number(bool is_integer, Bound low, Bound high) const {
  Grammar& g = grammar;
  const Rule minus = g.literal("-");
  if (low || high) {
    const Bound nearest = high && high->value < 0 ? negated(high) : NumberBound{0, true};
    return g.choice(
        {magnitudes(g, is_integer, low, high), g.sequence({minus, magnitudes(g, is_integer, nearest, negated(low))})});
  }
  constexpr int32_t kMostDigits = 60;  // Or a small model might never stop.
  const Rule digit = g.byte('0', '9');
  const Rule whole =
      g.sequence({g.optional(minus),
                  g.choice({g.literal("0"), g.sequence({g.byte('1', '9'), g.repeat(digit, 0, kMostDigits - 1)})})});
  const Rule exponent = g.sequence({g.choice({g.literal("e"), g.literal("E")}),
                                    g.choice({Grammar::kEmpty, minus, g.literal("+")}), g.repeat(digit, 1, 2)});
  return is_integer ? whole
                    : g.sequence({whole, g.optional(g.sequence({g.literal("."), g.repeat(digit, 1, kMostDigits)})),
                                  g.optional(exponent)});
}

}  // namespace hexport
