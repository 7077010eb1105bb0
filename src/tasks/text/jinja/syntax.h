#pragma once

#include "tasks/text/jinja/value.h"

namespace hexport::jinja {

struct Expression {
  enum class Kind : uint8_t {
    kConstant,   ///< The value.
    kVariable,   ///< By its name.
    kList,       ///< Of the operands.
    kTuple,      ///< The same.
    kDict,       ///< Keys and values by turns.
    kAttribute,  ///< Of the operand, by its name.
    kItem,       ///< The subject and the key.
    kSlice,      ///< The subject, start, stop and step.
    kCall,       ///< The function and its arguments.
    kFilter,     ///< By its name: the subject and the arguments.
    kTest,       ///< The same.
    kLabelled,   ///< An operand with a name: a keyword's, * or **, or a comparison's symbol.
    kNot,
    kAnd,
    kOr,
    kArithmetic,  ///< The name is the symbol.
    kComparison,  ///< The first operand, and then each labelled with how it is to compare with the one before.
    kChoice,      ///< The condition, and what it chooses if true and if false.
  };

  Kind kind = Kind::kConstant;
  Value value;  ///< Or the name.
  std::vector<Expression> operands;
  int height = 1;

  std::string_view name() const { return value.text().view(); }
};

struct Statement;
using Body = std::vector<Statement>;

/// The variable that holds the output of a kCapture's first body while its second runs. No template can spell it.
inline constexpr const char* kCaptured = "(captured)";

struct Statement {
  enum class Kind : uint8_t {
    kPrint,    ///< The expression.
    kSet,      ///< The target, and its value.
    kIf,       ///< A condition for each body, but for that of `else`.
    kFor,      ///< The target, the items and perhaps a filter; the body and that of `else`.
    kMacro,    ///< Its name, and then each parameter, labelled, with its default.
    kCall,     ///< The same for `caller`, with the call in place of the name.
    kWith,     ///< Targets and values by turns, for a body with a scope of its own.
    kCapture,  ///< The first body's output goes to the second, which sets a variable or prints it filtered.
    kBreak,
    kContinue,
  };

  Kind kind;
  int line;
  std::vector<Expression> expressions;
  std::vector<Body> bodies;
};

}  // namespace hexport::jinja
