#pragma once

#include "tasks/text/jinja/value.h"

namespace hexport::jinja {

struct Lexeme {
  enum class Kind : uint8_t {
    kData,     ///< Text outside the tags, which is its value.
    kLiteral,  ///< A string or a number.
    kName,
    kSymbol,  ///< An operator, a bracket, or one of {{ }} {% and %}.
    kEnd,
  };

  Kind kind;
  std::string spelling;  ///< Of a name or a symbol.
  Value value;
  int line;
};

/// Cuts a template up, and leaves out its comments and the white space that jinja2 does with `trim_blocks` and
/// `lstrip_blocks`. The last lexeme is a kEnd.
std::vector<Lexeme> lex(std::string_view source);

}  // namespace hexport::jinja
