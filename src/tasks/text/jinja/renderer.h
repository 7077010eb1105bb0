#pragma once

#include "tasks/text/jinja/evaluator.h"

namespace hexport::jinja {

/// Runs statements, and collects what they print.
class Renderer {
 public:
  explicit Renderer(Context& context) : context_(context), evaluator_(context) {}

  Text render(const Body& body, const ScopePointer& scope);

  /// Of the statement that is being run.
  int line() const { return line_; }

 private:
  /// How a body ended.
  enum class Flow : uint8_t { kOnward, kBreak, kContinue };

  Flow run(const Body& body, const ScopePointer& scope, Text& out);
  Flow run(const Statement& statement, const ScopePointer& scope, Text& out);
  Flow run_conditions(const Statement& statement, const ScopePointer& scope, Text& out);
  Flow run_loop(const Statement& statement, const Value& source, int64_t depth, const ScopePointer& scope, Text& out);
  Flow run_with(const Statement& statement, const ScopePointer& scope, Text& out);
  Flow run_capture(const Statement& statement, const ScopePointer& scope, Text& out);
  void print(const Value& value, Text& out);
  Value make_macro(const Statement& statement, const ScopePointer& scope);
  void bind_parameters(const Statement& macro, Call& call, Scope& scope);

  Context& context_;
  Evaluator evaluator_;
  int line_ = 1;
};

}  // namespace hexport::jinja
