#pragma once

#include "tasks/text/jinja/context.h"
#include "tasks/text/jinja/level.h"
#include "tasks/text/jinja/syntax.h"

namespace hexport::jinja {

/// The variables of the template, of a macro's call, or of one turn of a loop. What is set in one ends with it.
struct Scope {
  std::shared_ptr<Scope> outer;
  Dict variables;
};

using ScopePointer = std::shared_ptr<Scope>;

inline ScopePointer scope_within(ScopePointer outer) { return std::make_shared<Scope>(Scope{std::move(outer)}); }

/// Finds the values of expressions.
class Evaluator {
 public:
  explicit Evaluator(Context& context) : context_(context) {}

  Value evaluate(const Expression& expression, Scope& scope);

  /// A kCall, with these keywords besides its own.
  Value call(const Expression& expression, Scope& scope, Dict keywords = {});

  /// To a variable, a namespace's attribute, or a tuple of those.
  void assign(const Expression& target, const Value& value, Scope& scope);

  /// Spends a step, and goes a level deeper.
  Level descend();

 private:
  Value look_up(std::string_view name, const Scope& scope);
  Value collection(const Expression& expression, Scope& scope);
  Value operation(const Expression& expression, Scope& scope);
  Value apply(const Expression& expression, Scope& scope);
  bool holds(const Expression& comparison, Scope& scope);
  Values operands_of(const Expression& expression, Scope& scope);
  Call arguments_of(const Expression& expression, Scope& scope, Dict keywords = {});

  Context& context_;
  int depth_ = 0;
};

}  // namespace hexport::jinja
