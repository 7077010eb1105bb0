#include "tasks/text/jinja/lexer.h"

#include <algorithm>
#include <utility>

#include "support/common/failure.h"
#include "support/platform/text_file.h"
#include "tasks/text/jinja/letters.h"
#include "tasks/text/jinja/limits.h"
#include "tasks/text/jinja/literals.h"
#include "tasks/text/unicode.h"

namespace hexport::jinja {
namespace {

std::string_view without_leading_space(std::string_view text) {
  while (!text.empty() && is_space(first_character(text).code)) text.remove_prefix(first_character(text).size);
  return text;
}

std::string_view without_trailing_space(std::string_view text) {
  const std::string_view core = strip_space(text);
  return core.empty() ? core : text.substr(0, core.data() + core.size() - text.data());
}

bool skip(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

/// The end of a tag, with the white space after it that goes too.
bool skip_closer(std::string_view& text, const std::string& closer, bool trims_line) {
  if (skip(text, "-" + closer)) {
    text = without_leading_space(text);
    return true;
  }
  if (closer != "}}" && skip(text, "+" + closer)) return true;
  if (!skip(text, closer)) return false;
  if (trims_line) skip(text, "\n");
  return true;
}

/// A tag that is this one word, as {% raw %} is.
bool skip_bare_tag(std::string_view& text, std::string_view word, bool trims_line) {
  std::string_view rest = text;
  if (!skip(rest, "{%-") && !skip(rest, "{%+") && !skip(rest, "{%")) return false;
  rest = without_leading_space(rest);
  if (!skip(rest, word)) return false;
  rest = without_leading_space(rest);
  if (!skip_closer(rest, "%}", trims_line)) return false;
  text = rest;
  return true;
}

class Lexer {
 public:
  explicit Lexer(std::string_view source) : source_(source), rest_(source) {}

  std::vector<Lexeme> run() && {
    try {
      while (!rest_.empty()) take_data(find_opener()), take_tag();
    } catch (const Failure& failure) {
      fail("line {}: {}", line(), failure.what());
    }
    add(Lexeme::Kind::kEnd, "");
    return std::move(lexemes_);
  }

 private:
  size_t place() const { return source_.size() - rest_.size(); }

  int line() {
    for (; counted_ < place(); ++counted_) line_ += source_[counted_] == '\n' ? 1 : 0;
    return line_;
  }

  void add(Lexeme::Kind kind, std::string_view spelling, Value value = {}) {
    lexemes_.push_back({kind, std::string(spelling), std::move(value), line()});
  }

  size_t find_opener() const {
    for (size_t at = 0; at + 1 < rest_.size(); ++at) {
      if (rest_[at] == '{' && (rest_[at + 1] == '{' || rest_[at + 1] == '%' || rest_[at + 1] == '#')) return at;
    }
    return rest_.size();
  }

  /// So many bytes, less the white space that the tag after them strips.
  void take_data(size_t size) {
    std::string_view data = rest_.substr(0, size);
    const std::string_view opener = rest_.substr(size, 3);
    if (opener.ends_with('-')) {
      data = without_trailing_space(data);
    } else if (!opener.empty() && !opener.starts_with("{{") && !opener.ends_with('+')) {
      const size_t last_line = data.rfind('\n') + 1;
      const bool starts_line = last_line > 0 || place() == 0 || source_[place() - 1] == '\n';
      if (starts_line && strip_space(data.substr(last_line)).empty()) data = data.substr(0, last_line);
    }
    if (!data.empty()) add(Lexeme::Kind::kData, "", Text(data));
    rest_.remove_prefix(size);
  }

  void take_tag() {
    if (rest_.empty()) return;
    if (skip_bare_tag(rest_, "raw", false)) return take_raw();
    const std::string_view opener = rest_.substr(0, 2);
    rest_.remove_prefix(rest_.substr(2, 1) == "-" || rest_.substr(2, 1) == "+" ? 3 : 2);
    if (opener == "{#") return skip_comment();
    add(Lexeme::Kind::kSymbol, opener);
    const std::string closer = opener == "{{" ? "}}" : "%}";
    open_brackets_ = 0;
    for (;;) {
      rest_ = without_leading_space(rest_);
      if (open_brackets_ == 0 && skip_closer(rest_, closer, closer == "%}")) break;
      if (rest_.empty()) fail("a tag lacks its '{}'", closer);
      take_word();
    }
    add(Lexeme::Kind::kSymbol, closer);
  }

  void skip_comment() {
    const size_t end = rest_.find("#}");
    if (end == std::string_view::npos) fail("a comment lacks its '#}}'");
    rest_.remove_prefix(end > 0 && (rest_[end - 1] == '-' || rest_[end - 1] == '+') ? end - 1 : end);
    skip_closer(rest_, "#}", true);
  }

  void take_raw() {
    for (size_t at = rest_.find("{%"); at != std::string_view::npos; at = rest_.find("{%", at + 1)) {
      if (std::string_view after = rest_.substr(at); skip_bare_tag(after, "endraw", true)) {
        take_data(at);
        rest_ = after;
        return;
      }
    }
    fail("'raw' lacks its 'endraw'");
  }

  void take_word() {
    if (rest_[0] == '\'' || rest_[0] == '"') return add(Lexeme::Kind::kLiteral, "", take_string(rest_));
    if (rest_[0] >= '0' && rest_[0] <= '9')
      return add(Lexeme::Kind::kLiteral, "", take_number(rest_, /*whole=*/source_[place() - 1] == '.'));
    size_t size = 0;
    while (size < rest_.size()) {
      const Character next = first_character(rest_.substr(size));
      if (!is_letter(next.code) && !is_digit(next.code) && next.code != '_') break;
      size += next.size;
    }
    if (size == 0) return take_symbol();
    if (size > kMaxNameBytes) fail("a name exceeds the limit of {} bytes", kMaxNameBytes);
    add(Lexeme::Kind::kName, std::exchange(rest_, rest_.substr(size)).substr(0, size));
  }

  void take_symbol() {
    for (const std::string_view symbol : {"//", "**", "==", "!=", "<=", ">="}) {
      if (skip(rest_, symbol)) return add(Lexeme::Kind::kSymbol, symbol);
    }
    const std::string_view symbol = rest_.substr(0, first_character(rest_).size);
    if (symbol.find_first_of("+-*/%~<>=.,:|()[]{}") != 0) fail("'{}' has no meaning in a tag", symbol);
    if (symbol.find_first_of("([{") == 0) ++open_brackets_;
    if (symbol.find_first_of(")]}") == 0 && --open_brackets_ < 0) fail("'{}' closes nothing", symbol);
    rest_.remove_prefix(1);
    add(Lexeme::Kind::kSymbol, symbol);
  }

  std::string_view source_, rest_;
  std::vector<Lexeme> lexemes_;
  size_t counted_ = 0;
  int line_ = 1;
  int open_brackets_ = 0;  // Within those, }} is two braces.
};

}  // namespace

std::vector<Lexeme> lex(std::string_view source) {
  require_utf8(source, "its text");
  std::string text = plain_text(source);
  if (text.ends_with('\n')) text.pop_back();
  return Lexer(text).run();
}

}  // namespace hexport::jinja
