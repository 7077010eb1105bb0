#pragma once

// Formulas to look for in a graph, written as arithmetic on symbols:
//
//   const Pattern x;
//   if (const Match found = match(x * unary(kSigmoid, x), root)) return unary(kSilu, found[x]);
//
// A sum matches in either order. A product matches however its factors are ordered and grouped, and whether they are
// spelled with Multiply, Divide, Power or Sqrt. A number matches a scalar constant that is as close as f16 can get.

#include <memory>
#include <optional>
#include <vector>

#include "compiler/ir/graph.h"
#include "core/ops/elementwise.h"

namespace hexport {

/// Copies of a pattern are the same pattern: wherever it appears in a formula, it stands for the same value.
class Pattern {
 public:
  struct Term;

  /// A symbol, which matches anything.
  Pattern();
  Pattern(double number);

  /// An op of this kind, whatever its attributes.
  template <class T>
  static Pattern any(std::vector<Pattern> inputs) {
    return {T{}, false, std::move(inputs)};
  }
  static Pattern exactly(Op op, std::vector<Pattern> inputs) { return {std::move(op), true, std::move(inputs)}; }

  explicit Pattern(Term term);
  const Term& term() const { return *term_; }

 private:
  Pattern(Op op, bool with_attributes, std::vector<Pattern> inputs);

  std::shared_ptr<const Term> term_;
};

Pattern operator+(const Pattern& a, const Pattern& b);
Pattern operator-(const Pattern& a, const Pattern& b);
Pattern operator*(const Pattern& a, const Pattern& b);
Pattern operator/(const Pattern& a, const Pattern& b);
Pattern power(const Pattern& base, double exponent);
Pattern unary(Unary::Function function, const Pattern& x);

/// What the parts of a pattern stand for. False if the pattern did not match.
class Match {
 public:
  explicit operator bool() const { return !values_.empty(); }

  /// The value of a symbol, or of any other part but a product within a product.
  Value operator[](const Pattern& part) const;

 private:
  friend class Matcher;

  std::vector<std::pair<const Pattern::Term*, Value>> values_;
};

/// Looks only a few nodes deep, so its time does not depend on the graph. Shapes are for the caller to check.
Match match(const Pattern& pattern, Value root);

/// The element of an f32 constant that has just one, and no encoding.
std::optional<float> scalar_of(Value value);

}  // namespace hexport
