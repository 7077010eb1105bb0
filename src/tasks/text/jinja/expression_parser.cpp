#include "tasks/text/jinja/expression_parser.h"

#include <algorithm>

#include "support/common/failure.h"
#include "tasks/text/jinja/library.h"
#include "tasks/text/jinja/limits.h"

namespace hexport::jinja {
namespace {

using Form = Expression::Kind;

void add_operand(Expression& expression, Expression operand) {
  expression.height = std::max(expression.height, operand.height + 1);
  if (expression.height > kMaxDepth) fail("an expression exceeds the limit of {} operators in a row", kMaxDepth);
  expression.operands.push_back(std::move(operand));
}

template <class... Operands>
Expression node(Form form, Value name, Operands... operands) {
  Expression expression{form, std::move(name)};
  (add_operand(expression, std::move(operands)), ...);
  return expression;
}

Expression constant(Value value) { return node(Form::kConstant, std::move(value)); }

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, word) > 0;
}

/// From the loosest to the tightest. All bind to the left, even the power.
size_t precedence_of(std::string_view symbol) {
  if (is_among(symbol, {"+", "-"})) return 1;
  if (symbol == "~") return 2;
  if (is_among(symbol, {"*", "/", "//", "%"})) return 3;
  return symbol == "**" ? 4 : 0;
}

}  // namespace

Level ExpressionParser::descend() { return {nesting_, kMaxNesting, "nesting"}; }

bool ExpressionParser::accept(std::string_view word) { return sees(word) && (take(), true); }

void ExpressionParser::expect(std::string_view word) {
  if (!accept(word)) refuse(fmt::format("'{}'", word));
}

Value ExpressionParser::take_name() {
  if (peek().kind != Lexeme::Kind::kName) refuse("a name");
  return Text(take().spelling);
}

void ExpressionParser::refuse(std::string_view wanted) const {
  if (peek().kind == Lexeme::Kind::kEnd) fail("it ends where it needs {}", wanted);
  if (peek().spelling.empty()) peek().value.refuse(wanted);
  fail("it has '{}' where it needs {}", peek().spelling, wanted);
}

void ExpressionParser::each_until(std::string_view closer, const std::function<void()>& item) {
  while (!accept(closer)) {
    item();
    if (!accept(",")) return expect(closer);
  }
}

Expression ExpressionParser::tuple(Expression (ExpressionParser::*part)()) {
  Expression first = (this->*part)();
  if (!sees(",")) return first;
  Expression all = node(Form::kTuple, {}, std::move(first));
  while (accept(",") && !is_among(peek().spelling, {")", "}}", "%}", "in", "="})) add_operand(all, (this->*part)());
  return all;
}

Expression ExpressionParser::expression() {
  const Level level = descend();
  Expression result = disjunction();
  while (accept("if")) {
    Expression condition = disjunction();
    Expression otherwise = accept("else") ? expression() : constant(Value::undefined("an 'if' has no 'else'"));
    result = node(Form::kChoice, {}, std::move(condition), std::move(result), std::move(otherwise));
  }
  return result;
}

Expression ExpressionParser::disjunction() {
  Expression result = conjunction();
  while (accept("or")) result = node(Form::kOr, {}, std::move(result), conjunction());
  return result;
}

Expression ExpressionParser::conjunction() {
  Expression result = negation();
  while (accept("and")) result = node(Form::kAnd, {}, std::move(result), negation());
  return result;
}

Expression ExpressionParser::negation() {
  if (!accept("not")) return comparison();
  const Level level = descend();
  return node(Form::kNot, {}, negation());
}

Expression ExpressionParser::comparison() {
  Expression chain = node(Form::kComparison, {}, arithmetic(1));
  while (is_among(peek().spelling, {"==", "!=", "<", "<=", ">", ">=", "in"}) ||
         (sees("not") && peek(1).spelling == "in")) {
    const Text symbol(accept("not") ? "not " + take().spelling : take().spelling);
    add_operand(chain, node(Form::kLabelled, symbol, arithmetic(1)));
  }
  return std::move(chain.operands.size() == 1 ? chain.operands[0] : chain);
}

Expression ExpressionParser::arithmetic(size_t precedence) {
  Expression result = filtered_term();
  while (precedence_of(peek().spelling) >= precedence) {
    const Text symbol(take().spelling);
    result = node(Form::kArithmetic, symbol, std::move(result), arithmetic(precedence_of(symbol.view()) + 1));
  }
  return result;
}

Expression ExpressionParser::filtered_term() {
  for (Expression result = signed_term();;) {
    if (accept("|")) {
      result = filter(std::move(result));
    } else if (accept("is")) {
      result = accept("not") ? node(Form::kNot, {}, test(std::move(result))) : test(std::move(result));
    } else if (sees("(")) {
      result = with_arguments(Form::kCall, {}, std::move(result));
    } else {
      return result;
    }
  }
}

Expression ExpressionParser::signed_term() {
  if (!sees("-") && !sees("+")) return term();
  const Level level = descend();
  const Text sign(take().spelling);
  return node(Form::kArithmetic, sign, constant(int64_t{0}), signed_term());
}

Expression ExpressionParser::term() {
  for (Expression result = primary();;) {
    if (accept(".")) {
      result = peek().value.is_integer() ? node(Form::kItem, {}, std::move(result), constant(take().value))
                                         : node(Form::kAttribute, take_name(), std::move(result));
    } else if (accept("[")) {
      result = subscript(std::move(result));
      expect("]");
    } else if (sees("(")) {
      if (result.kind == Form::kAttribute && lacks_method(result.name()))
        fail("hexport lacks Python's method '{}'", result.name());
      result = with_arguments(Form::kCall, {}, std::move(result));
    } else {
      return result;
    }
  }
}

Expression ExpressionParser::primary() {
  if (accept("true") || accept("True")) return constant(true);
  if (accept("false") || accept("False")) return constant(false);
  if (accept("none") || accept("None")) return constant(nullptr);
  if (peek().kind == Lexeme::Kind::kName) return node(Form::kVariable, take_name());
  if (peek().value.is_number()) return constant(take().value);
  if (peek().kind == Lexeme::Kind::kLiteral) {
    Text text;
    while (peek().kind == Lexeme::Kind::kLiteral && peek().value.is_text()) text += take().value.text();
    return constant(text);
  }
  Expression result;
  if (accept("(")) {
    result = sees(")") ? node(Form::kTuple, {}) : tuple();
    expect(")");
  } else if (accept("[")) {
    result.kind = Form::kList;
    each_until("]", [&] { add_operand(result, expression()); });
  } else if (accept("{")) {
    result.kind = Form::kDict;
    each_until("}", [&] { add_operand(result, expression()), expect(":"), add_operand(result, expression()); });
  } else {
    refuse("a value");
  }
  return result;
}

Expression ExpressionParser::subscript(Expression subject) {
  const auto bound = [&] { return sees(":") || sees("]") ? constant(nullptr) : expression(); };
  Expression start = sees(":") ? constant(nullptr) : tuple();
  if (!accept(":")) return node(Form::kItem, {}, std::move(subject), std::move(start));
  Expression stop = bound();
  return node(Form::kSlice, {}, std::move(subject), std::move(start), std::move(stop),
              accept(":") ? bound() : constant(nullptr));
}

Expression ExpressionParser::filter(Expression subject) {
  const Value name = take_name();
  if (lacks_filter(name.text().view())) fail("hexport lacks jinja2's filter '{}'", name.text().view());
  return with_arguments(Form::kFilter, name, std::move(subject));
}

/// One argument needs no brackets.
Expression ExpressionParser::test(Expression subject) {
  const Value name = take_name();
  const bool bare = peek().kind == Lexeme::Kind::kName
                        ? !is_among(peek().spelling, {"else", "or", "and", "if"})
                        : peek().kind == Lexeme::Kind::kLiteral || sees("[") || sees("{");
  return bare ? node(Form::kTest, name, std::move(subject), term())
              : with_arguments(Form::kTest, name, std::move(subject));
}

Expression ExpressionParser::with_arguments(Form kind, Value name, Expression subject) {
  Expression call = node(kind, std::move(name), std::move(subject));
  if (!accept("(")) return call;
  each_until(")", [&] {
    const bool spreads = sees("*") || sees("**");
    if (!spreads && peek(1).spelling != "=") return add_operand(call, expression());
    const Value label = spreads ? Text(take().spelling) : take_name();
    if (!spreads) expect("=");
    add_operand(call, node(Form::kLabelled, label, expression()));
  });
  return call;
}

}  // namespace hexport::jinja
