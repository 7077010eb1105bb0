#include "tasks/text/jinja/parser.h"

#include <algorithm>
#include <utility>

#include "support/common/failure.h"
#include "tasks/text/jinja/expression_parser.h"

namespace hexport::jinja {
namespace {

class StatementParser {
 public:
  explicit StatementParser(std::string_view source) : in_(lex(source)) {}

  Body run() && {
    try {
      return statements({});
    } catch (const Failure& failure) {
      fail("line {}: {}", in_.peek().line, failure.what());
    }
  }

 private:
  using enum Statement::Kind;
  using Closers = std::initializer_list<std::string_view>;

  /// Up to the word of a tag that is among the closers, or with none to the end.
  Body statements(Closers closers) {
    Body found;
    while (in_.peek().kind != Lexeme::Kind::kEnd) {
      const int line = in_.peek().line;
      if (in_.accept("{%")) {
        if (std::ranges::count(closers, in_.peek().spelling) > 0) return found;
        found.push_back(statement());
        in_.expect("%}");
      } else if (in_.accept("{{")) {
        found.push_back({kPrint, line, {in_.tuple()}});
        in_.expect("}}");
      } else {
        found.push_back({kPrint, line, {{.value = in_.take().value}}});
      }
    }
    if (closers.size() > 0) in_.refuse(fmt::format("'{}'", *std::rbegin(closers)));
    return found;
  }

  /// The same, from the end of the tag that opens them.
  Body body(Closers closers) {
    const Level level = in_.descend();
    in_.accept(":");
    in_.expect("%}");
    return statements(closers);
  }

  Body body_through(std::string_view closer) {
    Body found = body({closer});
    in_.expect(closer);
    return found;
  }

  /// One from which no `break` can leave a loop round it.
  Body function_body(std::string_view closer) {
    const bool in_loop = std::exchange(in_loop_, false);
    Body found = body_through(closer);
    in_loop_ = in_loop;
    return found;
  }

  Statement statement() {
    Statement made{.line = in_.peek().line};
    const std::string word(in_.take_name().text().view());
    if (word == "if") return conditions(std::move(made));
    if (word == "for") return loop(std::move(made));
    if (word == "set") return assignment(std::move(made));
    if (word == "with") return with(std::move(made));
    if (word == "macro") return macro(std::move(made));
    if (word == "call") return call_block(std::move(made));
    if (word == "print") return {kPrint, made.line, {in_.tuple()}};
    if (word == "filter") return capture({kPrint, made.line, {filters(in_.filter(captured()))}}, "endfilter");
    if (word == "generation") return {kWith, made.line, {}, {function_body("endgeneration")}};  // For training.
    if (word != "break" && word != "continue") fail("hexport knows no tag '{}' here", word);
    if (!in_loop_) fail("'{}' is outside a loop", word);
    return {word == "break" ? kBreak : kContinue, made.line};
  }

  Statement conditions(Statement made) {
    made.kind = kIf;
    do {
      made.expressions.push_back(in_.tuple());
      made.bodies.push_back(body({"elif", "else", "endif"}));
    } while (in_.accept("elif"));
    if (in_.accept("else")) made.bodies.push_back(body({"endif"}));
    in_.expect("endif");
    return made;
  }

  Statement loop(Statement made) {
    made.kind = kFor;
    made.expressions.push_back(target());
    in_.expect("in");
    made.expressions.push_back(in_.tuple(&ExpressionParser::disjunction));
    if (in_.accept("if")) made.expressions.push_back(in_.expression());
    in_.accept("recursive");  // Any loop here can be called.
    const bool in_loop = std::exchange(in_loop_, true);
    made.bodies.push_back(body({"else", "endfor"}));
    in_loop_ = in_loop;
    made.bodies.push_back(in_.accept("else") ? body({"endfor"}) : Body());
    in_.expect("endfor");
    return made;
  }

  Statement assignment(Statement made) {
    made.kind = kSet;
    made.expressions.push_back(target());
    const bool is_block = !in_.accept("=");
    made.expressions.push_back(is_block ? filters(captured()) : in_.tuple());
    return is_block ? capture(std::move(made), "endset") : std::move(made);
  }

  Statement with(Statement made) {
    made.kind = kWith;
    while (!in_.sees("%}")) {
      if (!made.expressions.empty()) in_.expect(",");
      made.expressions.push_back(target());
      in_.expect("=");
      made.expressions.push_back(in_.expression());
    }
    made.bodies.push_back(body_through("endwith"));
    return made;
  }

  Statement macro(Statement made) {
    made.kind = kMacro;
    made.expressions.push_back({Expression::Kind::kVariable, in_.take_name()});
    add_parameters(made);
    made.bodies.push_back(function_body("endmacro"));
    return made;
  }

  Statement call_block(Statement made) {
    made.kind = kCall;
    made.expressions.emplace_back();
    if (in_.sees("(")) add_parameters(made);
    made.expressions[0] = in_.expression();
    if (made.expressions[0].kind != Expression::Kind::kCall) in_.refuse("a call");
    made.bodies.push_back(function_body("endcall"));
    return made;
  }

  void add_parameters(Statement& made) {
    in_.expect("(");
    in_.each_until(")", [&] {
      const Value name = in_.take_name();
      const Expression lacking{.value =
                                   Value::undefined(fmt::format("the argument '{}' is not given", name.text().view()))};
      made.expressions.push_back({Expression::Kind::kLabelled, name, {in_.accept("=") ? in_.expression() : lacking}});
    });
  }

  static Expression captured() { return {Expression::Kind::kVariable, kCaptured}; }

  Expression filters(Expression subject) {
    while (in_.accept("|")) subject = in_.filter(std::move(subject));
    return subject;
  }

  Statement capture(Statement use, std::string_view closer) {
    Statement made{kCapture, use.line};
    made.bodies.push_back(body_through(closer));
    made.bodies.emplace_back().push_back(std::move(use));
    return made;
  }

  static bool is_assignable(const Expression& target) {
    if (target.kind == Expression::Kind::kTuple) return std::ranges::all_of(target.operands, is_assignable);
    return (target.kind == Expression::Kind::kAttribute ? target.operands[0] : target).kind ==
           Expression::Kind::kVariable;
  }

  Expression target() {
    Expression found = in_.tuple(&ExpressionParser::term);
    if (!is_assignable(found)) fail("it assigns to something that is no variable");
    return found;
  }

  ExpressionParser in_;
  bool in_loop_ = false;
};

}  // namespace

Body parse(std::string_view source) { return StatementParser(source).run(); }

}  // namespace hexport::jinja
