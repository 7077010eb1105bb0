#pragma once

#include "tasks/text/chat_template.h"
#include "tasks/text/grammar/json_rules.h"

namespace hexport {

/// How a family of models writes calls: JSON objects with a name and arguments, between two marks.
struct CallNotation {
  std::string_view sign;  ///< What only the templates of that family mention.
  std::string_view opening, closing;
  bool is_list = false;  ///< Whether all calls stand in one JSON list, and not each between marks of its own.
  std::string_view arguments_key = "arguments";
};

/// The functions that a model may call, and all that depends on how its template has it call them.
class ToolUse {
 public:
  /// Whether the template has a place for tools, and a notation that is known.
  static bool suits(const ChatTemplate& chat);

  /// `tools` is a list as `tools_of` takes it, and may be empty. `choice` is "auto", "none", "required" or a function's
  /// name. A template with no place for tools gets the commonest notation; one with an unknown notation is refused.
  ToolUse(const ChatTemplate& chat, OrderedJson tools, std::string choice, bool allows_several);

  /// The chat with whatever the template would leave out written into its messages: the tools, calls and results.
  Chat spelt_out(Chat chat) const;

  bool may_call() const { return !functions_.empty(); }
  bool must_call() const { return choice_ != "auto" && choice_ != "none"; }

  /// The calls that a reply may make. A function that is not `strict` takes any object if its schema cannot be
  /// enforced.
  Grammar::Rule calls(const JsonRules& json) const;

  /// The texts with which they can start.
  std::vector<std::string> openings() const;

  const CallNotation& notation() const { return *notation_; }

  /// The text before a reply's first call, and its calls that are whole.
  std::pair<std::string_view, std::vector<ToolCall>> read(std::string_view reply) const;

 private:
  Grammar::Rule call_of(const JsonRules& json, const OrderedJson& function) const;
  jinja::Text written(const jinja::Value& calls) const;
  void describe_tools(Chat& chat) const;

  const CallNotation* notation_;
  bool has_place_, writes_calls_;
  std::vector<OrderedJson> functions_;  // Those that the choice leaves.
  std::string choice_;
  bool allows_several_;
};

}  // namespace hexport
