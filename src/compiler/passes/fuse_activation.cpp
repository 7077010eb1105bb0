#include <cmath>
#include <numbers>

#include "compiler/ir/build.h"
#include "compiler/ir/pattern.h"
#include "compiler/passes/rules.h"

namespace hexport {
namespace {

struct Spelling {
  Unary::Function function;
  Pattern formula;
};

std::vector<Spelling> spellings_of_activations(const Pattern& x) {
  using enum Unary::Function;
  constexpr double kCubic = 0.044715;  // Hendrycks and Gimpel's fit.
  const double slope = std::sqrt(2 / std::numbers::pi);
  const Pattern erf = unary(kErf, x / std::numbers::sqrt2);
  return {
      {kGelu, x * (erf + 1) * 0.5},
      {kGelu, x * (erf * 0.5 + 0.5)},
      {kGeluTanh, x * (unary(kTanh, slope * (x + kCubic * power(x, 3))) + 1) * 0.5},
      {kGeluTanh, x * (unary(kTanh, slope * x * (1 + kCubic * power(x, 2))) + 1) * 0.5},
      {kSilu, x * unary(kSigmoid, x)},
      {kHardSwish, x * Pattern::exactly(Clip{0, 1}, {x / 6 + 0.5})},
      {kHardSwish, x * Pattern::exactly(Clip{0, 6}, {x + 3}) / 6},
  };
}

}  // namespace

// QNN has Gelu but no Erf, so an unfused GELU cannot run on the NPU at all.
Value fuse_activation(Value root) {
  if (!is(root, Binary::Function::kMultiply) && !is(root, Binary::Function::kDivide)) return {};
  static const Pattern x;
  static const std::vector<Spelling> spellings = spellings_of_activations(x);
  for (const auto& [function, formula] : spellings) {
    const Match found = match(formula, root);
    if (found && found[x].type() == root.type()) return unary(function, found[x]);
  }
  return {};
}

}  // namespace hexport
