#include "tasks/text/jinja/evaluator.h"

#include <algorithm>

#include "support/common/collect.h"
#include "support/common/failure.h"
#include "support/common/text.h"
#include "tasks/text/jinja/library.h"
#include "tasks/text/jinja/limits.h"
#include "tasks/text/jinja/operators.h"

namespace hexport::jinja {

Level Evaluator::descend() {
  context_.spend(1);
  return {depth_, kMaxDepth, "recursion"};
}

Value Evaluator::evaluate(const Expression& expression, Scope& scope) {
  using enum Expression::Kind;
  const Level level = descend();
  const auto operand = [&](size_t index) { return evaluate(expression.operands[index], scope); };
  switch (expression.kind) {
    case kConstant: return expression.value;
    case kVariable: return look_up(expression.name(), scope);
    case kList:
    case kTuple:
    case kDict: return collection(expression, scope);
    case kAttribute: return attribute_of(operand(0), expression.value, context_);
    case kItem:
    case kSlice:
    case kArithmetic: return operation(expression, scope);
    case kCall: return call(expression, scope);
    case kFilter:
    case kTest: return apply(expression, scope);
    case kLabelled: return operand(0);
    case kNot: return !operand(0).is_true();
    case kComparison: return holds(expression, scope);
    case kChoice: return operand(operand(0).is_true() ? 1 : 2);
    case kAnd:
    case kOr: break;
  }
  const Value left = operand(0);
  return left.is_true() == (expression.kind == kOr) ? left : operand(1);
}

Value Evaluator::look_up(std::string_view name, const Scope& scope) {
  for (const Scope* at = &scope; at != nullptr; at = at->outer.get()) {
    context_.spend(std::ssize(at->variables) / kBytesPerStep);
    if (const Value* found = at->variables.named(name)) return *found;
  }
  return Value::undefined(fmt::format("'{}' is undefined", name));
}

Values Evaluator::operands_of(const Expression& expression, Scope& scope) {
  return collect(expression.operands, [&](const Expression& operand) { return evaluate(operand, scope); });
}

Value Evaluator::collection(const Expression& expression, Scope& scope) {
  Values items = operands_of(expression, scope);
  if (expression.kind == Expression::Kind::kList) return List{std::move(items)};
  if (expression.kind == Expression::Kind::kTuple) return tuple_of(std::move(items));
  Dict dict;
  for (size_t at = 0; at < items.size(); at += 2) {
    context_.spend(std::ssize(dict) + items[at].weight());
    dict.set(items[at], items[at + 1]);
  }
  return dict;
}

Value Evaluator::operation(const Expression& expression, Scope& scope) {
  const Values x = operands_of(expression, scope);
  if (expression.kind == Expression::Kind::kItem) return item_of(x[0], x[1], context_);
  const bool slices = expression.kind == Expression::Kind::kSlice;
  Value result = slices ? slice_of(x[0], x[1], x[2], x[3]) : calculate(expression.name(), x[0], x[1]);
  context_.spend(result.is_list() ? result.length() : std::max({result.weight(), x[0].weight(), x[1].weight()}));
  return result;
}

bool Evaluator::holds(const Expression& comparison, Scope& scope) {
  Value left = evaluate(comparison.operands[0], scope);
  for (const Expression& next : std::span(comparison.operands).subspan(1)) {
    Value right = evaluate(next, scope);
    const bool negated = next.name() == "not in";
    if (compare(negated ? "in" : next.name(), left, right, context_) == negated) return false;
    left = std::move(right);
  }
  return true;
}

Call Evaluator::arguments_of(const Expression& expression, Scope& scope, Dict keywords) {
  Call call{context_, {}, std::move(keywords)};
  for (const Expression& argument : std::span(expression.operands).subspan(1)) {
    const Value value = evaluate(argument, scope);
    if (argument.kind != Expression::Kind::kLabelled) {
      call.positional.push_back(value);
    } else if (argument.name() == "*") {
      context_.spend(value.length());
      std::ranges::move(value.items(), std::back_inserter(call.positional));
    } else {
      for (const auto& [name, item] : argument.name() == "**" ? value.dict() : Dict{{argument.value, value}}) {
        context_.spend(std::ssize(call.keywords) + 1);
        call.keywords.set(name, item);
      }
    }
  }
  return call;
}

Value Evaluator::apply(const Expression& expression, Scope& scope) {
  const Value subject = evaluate(expression.operands[0], scope);
  Call call = arguments_of(expression, scope);
  if (expression.kind == Expression::Kind::kTest) return apply_test(expression.name(), subject, call);
  return apply_filter(expression.name(), subject, call);
}

Value Evaluator::call(const Expression& expression, Scope& scope, Dict keywords) {
  const Expression& callee = expression.operands[0];
  const bool is_attribute = callee.kind == Expression::Kind::kAttribute;
  const Value subject = evaluate(is_attribute ? callee.operands[0] : callee, scope);
  Call call = arguments_of(expression, scope, std::move(keywords));
  // A method that is called at once needs no object, which would keep its subject alive.
  if (const Builtin method = is_attribute ? find_method(subject, callee.name()) : nullptr)
    return invoke(method, subject, call);
  Value result = (is_attribute ? attribute_of(subject, callee.value, context_) : subject).object().call(call);
  context_.spend(result.weight());
  return result;
}

void Evaluator::assign(const Expression& target, const Value& value, Scope& scope) {
  if (target.kind == Expression::Kind::kAttribute)
    return evaluate(target.operands[0], scope).object().assign(target.value, value);
  context_.spend(1 + std::ssize(scope.variables) / kBytesPerStep);
  if (target.kind == Expression::Kind::kVariable) return scope.variables.set(target.value, value);
  const Values items = value.items();
  if (items.size() != target.operands.size())
    fail("it unpacks {} into {}", counted(items.size(), "value"), counted(target.operands.size(), "variable"));
  for (size_t index = 0; index < items.size(); ++index) assign(target.operands[index], items[index], scope);
}

}  // namespace hexport::jinja
