#pragma once

#include "tasks/text/jinja/level.h"
#include "tasks/text/jinja/lexer.h"
#include "tasks/text/jinja/syntax.h"

namespace hexport::jinja {

/// Reads expressions, with jinja2's precedence, and the words of the statements between them.
class ExpressionParser {
 public:
  explicit ExpressionParser(std::vector<Lexeme> lexemes) : lexemes_(std::move(lexemes)) {}

  const Lexeme& peek(size_t ahead = 0) const { return lexemes_[std::min(at_ + ahead, lexemes_.size() - 1)]; }
  const Lexeme& take() { return lexemes_[std::min(at_++, lexemes_.size() - 1)]; }

  /// Each is about the next lexeme, and a name or a symbol.
  bool sees(std::string_view word) const { return peek().spelling == word; }
  bool accept(std::string_view word);
  void expect(std::string_view word);
  Value take_name();

  /// Fails, as the next lexeme is not what was `wanted`.
  [[noreturn]] void refuse(std::string_view wanted) const;

  /// Calls `item` for each of those, with commas between them, that come before `closer`.
  void each_until(std::string_view closer, const std::function<void()>& item);

  Expression expression();

  /// One that leaves a following `if` alone.
  Expression disjunction();

  /// A name, a literal or something in brackets, with its attributes, items and calls.
  Expression term();

  /// One such part, or a tuple of them if there is a comma.
  Expression tuple(Expression (ExpressionParser::*part)() = &ExpressionParser::expression);

  /// What follows a bar.
  Expression filter(Expression subject);

  Level descend();

 private:
  Expression conjunction();
  Expression negation();
  Expression comparison();
  Expression arithmetic(size_t precedence);
  Expression signed_term();
  Expression filtered_term();
  Expression primary();
  Expression subscript(Expression subject);
  Expression test(Expression subject);
  Expression with_arguments(Expression::Kind kind, Value name, Expression subject);

  std::vector<Lexeme> lexemes_;
  size_t at_ = 0;
  int nesting_ = 0;
};

}  // namespace hexport::jinja
