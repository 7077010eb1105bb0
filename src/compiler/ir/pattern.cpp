#include "compiler/ir/pattern.h"

#include <cmath>
#include <functional>

#include "compiler/ir/build.h"

namespace hexport {

/// coefficient * base^exponent * base^exponent..., of patterns or of values.
template <class Base>
struct Monomial {
  struct Factor {
    Base base;
    double exponent;
  };
  double coefficient = 1;
  std::vector<Factor> factors;

  void multiply(const Base& base, double exponent, const auto& is_same) {
    const auto like = std::ranges::find_if(factors, [&](const Factor& factor) { return is_same(factor.base, base); });
    if (like == factors.end()) return factors.push_back({base, exponent});
    like->exponent += exponent;
  }
};

struct Pattern::Term {
  enum class Kind : uint8_t { kSymbol, kOp, kProduct };

  Kind kind = Kind::kSymbol;
  Op op;
  bool with_attributes = false;
  std::vector<Pattern> inputs;
  Monomial<Pattern> product;  ///< A number is a product without factors.
};

namespace {

using ValueFactors = std::vector<Monomial<Value>::Factor>;
using TermKind = Pattern::Term::Kind;

Pattern product_of(std::initializer_list<Monomial<Pattern>::Factor> parts) {
  const auto is_same = [](const Pattern& a, const Pattern& b) { return &a.term() == &b.term(); };
  Monomial<Pattern> product;
  for (const auto& [part, exponent] : parts) {
    if (part.term().kind != TermKind::kProduct) product.multiply(part, exponent, is_same);
    product.coefficient *= std::pow(part.term().product.coefficient, exponent);
    for (const auto& inner : part.term().product.factors) {
      product.multiply(inner.base, inner.exponent * exponent, is_same);
    }
  }
  return Pattern({.kind = TermKind::kProduct, .product = std::move(product)});
}

bool is_near(double actual, double expected) {
  constexpr double kTolerance = 0x1p-11;  // The most that rounding to f16 changes a number by.
  return std::abs(actual - expected) <= kTolerance * std::abs(expected);
}

/// The operands of a value that is itself a product, raised to `exponent`; or none.
ValueFactors factors_of(Value value, double exponent) {
  using enum Binary::Function;
  if (exponent != std::trunc(exponent)) return {};  // The root of x * x is not x.
  const Value a = value.input(0), b = value.input(1);
  if (is(value, kMultiply)) return {{a, exponent}, {b, exponent}};
  if (is(value, kDivide)) return {{a, exponent}, {b, -exponent}};
  if (is(value, Unary::Function::kSqrt)) return {{a, exponent / 2}};
  if (const std::optional<float> times = scalar_of(b); times && is(value, kPower)) return {{a, exponent * *times}};
  return {};
}

}  // namespace

/// A search with backtracking. Each step calls `rest` for every way in which it matches, until that succeeds.
class Matcher {
 public:
  static Match run(const Pattern& pattern, Value root) {
    Matcher matcher;
    matcher.match(pattern, root, [] { return true; });
    return std::move(matcher.found_);
  }

 private:
  using Rest = std::function<bool()>;

  bool match(const Pattern& pattern, Value value, const Rest& rest) {
    constexpr int kMaxProductOps = 6;  // The longest product in a known formula, c * x * x * x, takes three.
    if (const Value known = found_[pattern]) return known == value && rest();
    if (!value) return false;
    const Pattern::Term& term = pattern.term();
    found_.values_.emplace_back(&term, value);
    const bool matched = term.kind == TermKind::kSymbol ? rest()
                         : term.kind == TermKind::kOp
                             ? match_op(term, value, rest)
                             : match_product(term.product, {{value, 1}}, {}, kMaxProductOps, rest);
    if (!matched) found_.values_.pop_back();
    return matched;
  }

  bool match_op(const Pattern::Term& term, Value value, const Rest& rest) {
    if (!value.op() || value.op().kind().id != term.op.kind().id) return false;
    if (value.node().inputs.size() != term.inputs.size()) return false;
    if (term.with_attributes && value.op() != term.op) return false;
    const std::vector<Value> inputs = value.inputs();
    return match_each(term.inputs, inputs, 0, rest) ||
           (is(value, Binary::Function::kAdd) && match_each(term.inputs, {inputs[1], inputs[0]}, 0, rest));
  }

  bool match_each(const std::vector<Pattern>& patterns, const std::vector<Value>& values, size_t at, const Rest& rest) {
    if (at == patterns.size()) return rest();
    return match(patterns[at], values[at], [&] { return match_each(patterns, values, at + 1, rest); });
  }

  /// A symbol may stand for a product, so each pending value is tried both whole and taken apart.
  bool match_product(const Monomial<Pattern>& wanted, ValueFactors pending, Monomial<Value> taken, int ops_left,
                     const Rest& rest) {
    if (taken.factors.size() > wanted.factors.size()) return false;
    if (pending.empty()) {
      return taken.factors.size() == wanted.factors.size() && is_near(taken.coefficient, wanted.coefficient) &&
             match_factors(wanted, taken.factors, rest);
    }
    const auto [value, exponent] = pending.back();
    pending.pop_back();
    if (const std::optional<float> number = scalar_of(value)) {
      taken.coefficient *= std::pow(*number, exponent);
      return match_product(wanted, std::move(pending), std::move(taken), ops_left, rest);
    }
    Monomial<Value> whole = taken;
    whole.multiply(value, exponent, std::equal_to());
    if (match_product(wanted, pending, std::move(whole), ops_left, rest)) return true;

    const ValueFactors parts = factors_of(value, exponent);
    if (parts.empty() || ops_left == 0) return false;
    pending.insert(pending.end(), parts.begin(), parts.end());
    return match_product(wanted, std::move(pending), std::move(taken), ops_left - 1, rest);
  }

  /// Pairs the factors that are left with the first so many of `wanted`, in any order.
  bool match_factors(const Monomial<Pattern>& wanted, const ValueFactors& left, const Rest& rest) {
    if (left.empty()) return rest();
    const auto& next = wanted.factors[left.size() - 1];
    for (int i = 0; i < std::ssize(left); ++i) {
      if (left[i].exponent != next.exponent) continue;
      ValueFactors others = left;
      others.erase(others.begin() + i);
      if (match(next.base, left[i].base, [&] { return match_factors(wanted, others, rest); })) return true;
    }
    return false;
  }

  Match found_;
};

Pattern::Pattern(Term term) : term_(std::make_shared<const Term>(std::move(term))) {}

Pattern::Pattern() : Pattern(Term{}) {}

Pattern::Pattern(double number) : Pattern(Term{.kind = TermKind::kProduct, .product = {.coefficient = number}}) {}

Pattern::Pattern(Op op, bool with_attributes, std::vector<Pattern> inputs)
    : Pattern(Term{TermKind::kOp, std::move(op), with_attributes, std::move(inputs)}) {}

Pattern operator+(const Pattern& a, const Pattern& b) {
  return Pattern::exactly(Binary{Binary::Function::kAdd}, {a, b});
}

Pattern operator-(const Pattern& a, const Pattern& b) {
  return Pattern::exactly(Binary{Binary::Function::kSubtract}, {a, b});
}

Pattern operator*(const Pattern& a, const Pattern& b) { return product_of({{a, 1}, {b, 1}}); }

Pattern operator/(const Pattern& a, const Pattern& b) { return product_of({{a, 1}, {b, -1}}); }

Pattern power(const Pattern& base, double exponent) { return product_of({{base, exponent}}); }

Pattern unary(Unary::Function function, const Pattern& x) { return Pattern::exactly(Unary{function}, {x}); }

Value Match::operator[](const Pattern& part) const {
  const auto found = std::ranges::find(values_, &part.term(), &decltype(values_)::value_type::first);
  return found == values_.end() ? Value() : found->second;
}

Match match(const Pattern& pattern, Value root) { return Matcher::run(pattern, root); }

std::optional<float> scalar_of(Value value) {
  if (!value.is_constant() || value.node().encoding) return std::nullopt;
  if (value.type().dtype != DType::kF32 || value.type().count() != 1) return std::nullopt;
  return value.tensor().values()[0];
}

}  // namespace hexport
