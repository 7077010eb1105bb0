#include "tasks/text/jinja/renderer.h"

#include "support/common/failure.h"
#include "tasks/text/jinja/loop.h"
#include "tasks/text/jinja/print.h"

namespace hexport::jinja {
namespace {

/// A macro does not keep the scope that holds it alive, but a namespace can carry it out of there.
ScopePointer still_open(const std::weak_ptr<Scope>& scope) {
  if (scope.expired()) fail("it calls a macro or a loop after the end of the block that has it");
  return scope.lock();
}

}  // namespace

Text Renderer::render(const Body& body, const ScopePointer& scope) {
  Text out;
  run(body, scope, out);
  return out;
}

Renderer::Flow Renderer::run(const Body& body, const ScopePointer& scope, Text& out) {
  const Level level = evaluator_.descend();
  const int outer_line = line_;
  Flow flow = Flow::kOnward;
  for (auto next = body.begin(); next != body.end() && flow == Flow::kOnward; ++next) flow = run(*next, scope, out);
  line_ = outer_line;
  return flow;
}

Renderer::Flow Renderer::run(const Statement& statement, const ScopePointer& scope, Text& out) {
  using enum Statement::Kind;
  line_ = statement.line;
  const std::vector<Expression>& parts = statement.expressions;
  switch (statement.kind) {
    case kPrint: print(evaluator_.evaluate(parts[0], *scope), out); break;
    case kSet: evaluator_.assign(parts[0], evaluator_.evaluate(parts[1], *scope), *scope); break;
    case kMacro: evaluator_.assign(parts[0], make_macro(statement, scope), *scope); break;
    case kCall: print(evaluator_.call(parts[0], *scope, {{"caller", make_macro(statement, scope)}}), out); break;
    case kIf: return run_conditions(statement, scope, out);
    case kFor: return run_loop(statement, evaluator_.evaluate(parts[1], *scope), 0, scope, out);
    case kWith: return run_with(statement, scope, out);
    case kCapture: return run_capture(statement, scope, out);
    case kBreak: return Flow::kBreak;
    case kContinue: return Flow::kContinue;
  }
  return Flow::kOnward;
}

void Renderer::print(const Value& value, Text& out) {
  context_.spend(value.weight());
  out += to_text(value);
}

Renderer::Flow Renderer::run_conditions(const Statement& statement, const ScopePointer& scope, Text& out) {
  size_t branch = 0;
  while (branch < statement.expressions.size() && !evaluator_.evaluate(statement.expressions[branch], *scope).is_true())
    ++branch;
  return branch < statement.bodies.size() ? run(statement.bodies[branch], scope, out) : Flow::kOnward;
}

Renderer::Flow Renderer::run_loop(const Statement& statement, const Value& source, int64_t depth,
                                  const ScopePointer& scope, Text& out) {
  const auto scope_for = [&](const Value& item) {
    ScopePointer turn = scope_within(scope);
    evaluator_.assign(statement.expressions[0], item, *turn);
    return turn;
  };
  Values items = source.items();
  context_.spend(std::ssize(items) * (source.is_text() ? 4 : 1));  // Each character is a string of its own.
  if (statement.expressions.size() > 2) {
    std::erase_if(items, [&](const Value& item) {
      return !evaluator_.evaluate(statement.expressions[2], *scope_for(item)).is_true();
    });
  }
  if (items.empty()) return run(statement.bodies[1], scope_within(scope), out);

  const auto recurse = [this, &statement, depth, outer = std::weak_ptr(scope)](const Value& inner) -> Value {
    Text text;
    run_loop(statement, inner, depth + 1, still_open(outer), text);
    return text;
  };
  Loop* const loop = context_.make<Loop>(std::move(items), depth, recurse, context_);
  const Value name = "loop";
  while (const Value* item = loop->advance()) {
    const ScopePointer turn = scope_for(*item);
    turn->variables.set(name, loop);
    if (run(statement.bodies[0], turn, out) == Flow::kBreak) break;
  }
  return Flow::kOnward;
}

Renderer::Flow Renderer::run_with(const Statement& statement, const ScopePointer& scope, Text& out) {
  const ScopePointer inner = scope_within(scope);
  for (size_t at = 0; at < statement.expressions.size(); at += 2)
    evaluator_.assign(statement.expressions[at], evaluator_.evaluate(statement.expressions[at + 1], *scope), *inner);
  return run(statement.bodies[0], inner, out);
}

Renderer::Flow Renderer::run_capture(const Statement& statement, const ScopePointer& scope, Text& out) {
  Text captured;
  if (const Flow flow = run(statement.bodies[0], scope_within(scope), captured); flow != Flow::kOnward) return flow;
  scope->variables.set(kCaptured, std::move(captured));
  return run(statement.bodies[1], scope, out);
}

Value Renderer::make_macro(const Statement& statement, const ScopePointer& scope) {
  return context_.function([this, &statement, outer = std::weak_ptr(scope)](Call& call) -> Value {
    const ScopePointer own = scope_within(still_open(outer));
    bind_parameters(statement, call, *own);
    return render(statement.bodies[0], own);
  });
}

/// The arguments that are left over become `varargs` and `kwargs`.
void Renderer::bind_parameters(const Statement& macro, Call& call, Scope& scope) {
  auto next = call.positional.begin();
  for (const Expression& parameter : std::span(macro.expressions).subspan(1)) {
    context_.spend(std::ssize(scope.variables) + std::ssize(call.keywords));
    const Value* given = next != call.positional.end() ? &*next++ : call.keywords.find(parameter.value);
    scope.variables.set(parameter.value, given != nullptr ? *given : evaluator_.evaluate(parameter, scope));
  }
  Dict others;
  for (const auto& [name, value] : call.keywords) {
    if (scope.variables.find(name) == nullptr) (name == "caller" ? scope.variables : others).set(name, value);
  }
  for (const auto& [name, value] : Dict{{"varargs", tuple_of({next, call.positional.end()})}, {"kwargs", others}}) {
    if (scope.variables.find(name) == nullptr) scope.variables.set(name, value);
  }
}

}  // namespace hexport::jinja
