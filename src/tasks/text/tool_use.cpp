#include "tasks/text/tool_use.h"

#include "support/common/failure.h"
#include "tasks/text/grammar/schema.h"
#include "tasks/text/jinja/template.h"

namespace hexport {
namespace {

constexpr CallNotation kNotations[] = {{"<tool_call>", "<tool_call>", "</tool_call>"},          // Qwen and SmolLM3.
                                       {"[TOOL_CALLS]", "[TOOL_CALLS]", "", true},              // Mistral.
                                       {"<|/tool|>", "<|tool_call|>", "<|/tool_call|>", true},  // Phi-4-mini.
                                       {"<|tool_call|>", "<|tool_call|>", "", true},            // Granite 3.
                                       {"ipython", "", "", false, "parameters"}};               // Llama 3.
const CallNotation &kCommonest = kNotations[0], &kOfPhi = kNotations[2];

constexpr int32_t kMostCalls = 16;  // In a reply. A small model may otherwise never stop.
constexpr const char* kTrialName = "trial_function";

std::string opening_of(const CallNotation& notation, const std::string& name) {
  return notation.opening.empty() ? R"({"name": )" + OrderedJson(name).dump() : std::string(notation.opening);
}

/// The first JSON object at this depth, in a text that starts with one at depth 0. Empty if none ends.
std::string_view object_in(std::string_view text, size_t wanted_depth) {
  bool in_string = false;
  for (size_t at = 0, depth = 0, start = 0; at < text.size(); ++at) {
    if (text[at] == '"') in_string = !in_string;
    if (in_string) {
      at += text[at] == '\\' ? 1 : 0;
    } else if (text[at] == '{') {
      start = depth++ == wanted_depth ? at : start;
    } else if (text[at] == '}' && --depth == wanted_depth) {
      return text.substr(start, at + 1 - start);
    }
  }
  return {};
}

/// The arguments keep their spelling, so that no number is rounded.
std::optional<ToolCall> call_in(std::string_view object, const CallNotation& notation) try {
  OrderedJson call = parse_ordered_json(object, "a call");
  if (std::ranges::count_if(call, &OrderedJson::is_structured) != 1 ||
      !call[std::string(notation.arguments_key)].is_object() || !call["name"].is_string())
    return std::nullopt;
  return ToolCall{call["name"].get<std::string>(), std::string(object_in(object, 1))};
} catch (const Failure&) {
  return std::nullopt;
}

/// From a text that starts with a call, up to whatever is none.
std::vector<ToolCall> calls_in(std::string_view text, const CallNotation& notation) {
  const auto skip = [&](std::string_view mark) {
    return !mark.empty() && text.starts_with(mark) && (text.remove_prefix(mark.size()), true);
  };
  const std::array<std::string_view, 8> between_calls{
      notation.opening, notation.closing, " ", "\t", "\n", ",", "[", "]"};
  for (std::vector<ToolCall> calls;;) {
    if (std::ranges::any_of(between_calls, skip)) continue;
    const std::string_view object = text.starts_with('{') ? object_in(text, 0) : "";
    const std::optional<ToolCall> call = call_in(object, notation);
    if (!call) return calls;
    calls.push_back(*call);
    text.remove_prefix(object.size());
  }
}

std::string trial_call(const ChatTemplate& chat) {
  return chat.write_after_question(calling_message("", {{kTrialName, R"({"a": 1})"}}));
}

/// Null if it is unknown. If the template writes calls, that must be in the notation which it seems to have.
const CallNotation* notation_of(const ChatTemplate& chat) {
  const auto* const found =
      std::ranges::find_if(kNotations, [&](const CallNotation& one) { return chat.mentions(one.sign); });
  if (found == std::end(kNotations)) return nullptr;
  const std::string trial = trial_call(chat);
  if (trial.find(kTrialName) == std::string::npos) return found;
  const size_t start = std::min(trial.rfind(opening_of(*found, kTrialName)), trial.size());
  return calls_in(trial.substr(start), *found).empty() ? nullptr : found;
}

/// What a template of ours makes of a value. Its own marks can spell control tokens, and the value's strings cannot.
jinja::Text rendered(std::string_view source, const jinja::Value& given) {
  return jinja::Template(source).render({{"given", given}});
}

jinja::Text content_of(const ChatMessage& message) {
  const jinja::Value* content = message.fields.named("content");
  if (content == nullptr) return {};
  return content->is_text() ? content->text()
                            : rendered("{% for part in given %}{{ part.text }}{% endfor %}", *content);
}

}  // namespace

bool ToolUse::suits(const ChatTemplate& chat) { return chat.mentions("tools") && notation_of(chat) != nullptr; }

ToolUse::ToolUse(const ChatTemplate& chat, OrderedJson tools, std::string choice, bool allows_several)
    : notation_(chat.mentions("tools") ? notation_of(chat) : &kCommonest),
      has_place_(chat.mentions("tools")),
      writes_calls_(trial_call(chat).find(kTrialName) != std::string::npos),
      choice_(std::move(choice)),
      allows_several_(allows_several && (choice_ == "auto" || choice_ == "required")) {
  if (notation_ == nullptr)
    throw UsageError("the chat template writes calls to tools in a notation that hexport cannot read");
  for (OrderedJson& tool : tools) {
    OrderedJson& function = tool.contains("function") ? tool["function"] : tool;
    if (!function.is_object() || !function["name"].is_string())
      throw UsageError("each tool must be a function with a \"name\"");
    if (choice_ == "auto" || choice_ == "required" ||
        (choice_ != "none" && function["name"].get<std::string>() == choice_))
      functions_.push_back(std::move(function));
  }
  if (must_call() && !may_call())
    throw UsageError(fmt::format("the choice of tool is '{}', but there is no such tool", choice_));
}

jinja::Text ToolUse::written(const jinja::Value& calls) const {
  const auto& [sign, opening, closing, is_list, key] = *notation_;
  const std::string each =
      fmt::format(R"({{% set f = call.function or call %}}{{"name": {{{{ f.name | tojson }}}}, "{}": )"
                  R"({{{{ f.arguments if f.arguments is string else f.arguments | tojson }}}}}})",
                  key);
  return rendered(
      is_list ? fmt::format("{}[{{% for call in given %}}{}{{{{ '' if loop.last else ', ' }}}}{{% endfor %}}]{}",
                            opening, each, closing)
              : fmt::format("{{% for call in given %}}{}\n{}\n{}{{{{ '' if loop.last else '\\n' }}}}{{% endfor %}}",
                            opening, each, closing),
      calls);
}

void ToolUse::describe_tools(Chat& chat) const {
  const bool has_system = !chat.messages.empty() && chat.messages[0].is_from("system");
  if (notation_ == &kOfPhi) {  // Its template takes them as a text in the system's message.
    if (!has_system) chat.set_system("You are a helpful assistant with some tools.");
    return chat.messages[0].fields.set("tools", rendered("[{% for tool in given %}{{ (tool.function or tool) | tojson "
                                                         "}}{{ '' if loop.last else ', ' }}{% endfor %}]",
                                                         chat.tools));
  }
  if (has_place_ || chat.messages.empty()) return;
  const jinja::Text offer = rendered(
      "You can call these functions:\n{% for tool in given %}{{ tool | tojson }}\n{% endfor %}\n"
      "To call one, answer with:\n<tool_call>\n{\"name\": NAME, \"arguments\": OBJECT}\n</tool_call>",
      chat.tools);
  const jinja::Text own = content_of(chat.messages[0]), gap("\n\n");
  chat.messages[0].fields.set("content", has_system ? own + gap + offer : offer + gap + own);
}

Chat ToolUse::spelt_out(Chat chat) const {
  bool follows_result = false;
  for (ChatMessage& message : std::exchange(chat.messages, {})) {
    if (const jinja::Value* made = message.fields.named("tool_calls"); made != nullptr && !writes_calls_)
      message.fields.set("content", content_of(message) + written(*made));
    const bool is_unplaced_result = !has_place_ && message.is_from("tool");
    if (is_unplaced_result) {
      jinja::Text results = jinja::Text("<tool_response>\n") + content_of(message) + jinja::Text("\n</tool_response>");
      if (follows_result)
        results = content_of(chat.messages.back()) + jinja::Text("\n") + results, chat.messages.pop_back();
      message.fields = {{"role", "user"}, {"content", results}};
    }
    follows_result = is_unplaced_result;
    chat.messages.push_back(std::move(message));
  }
  if (!may_call()) chat.tools = nullptr;
  if (may_call()) describe_tools(chat);
  return chat;
}

Grammar::Rule ToolUse::call_of(const JsonRules& json, const OrderedJson& function) const {
  Grammar& grammar = json.grammar;
  const auto quoted = [&](std::string_view text) { return grammar.literal(OrderedJson(text).dump()); };
  const auto& name = function["name"].get_ref<const std::string&>();
  OrderedJson schema = function.value("parameters", OrderedJson());
  if (schema.is_null()) schema["properties"] = OrderedJson::object();
  Grammar::Rule arguments = Grammar::kNothing;
  try {
    if (!schema.is_object()) fail("its parameters must be a schema");
    schema["type"] = "object";
    arguments = schema_rule(json, schema);
  } catch (const Failure& failure) {
    if (const OrderedJson strict = function.value("strict", OrderedJson()); strict.is_boolean() && strict.get<bool>())
      throw UsageError(fmt::format("the function '{}': {}", name, failure.what()));
    arguments = json.object(json.items(json.member(json.quoted(grammar.repeat(json.character)), json.any_value)));
  }
  return json.object(grammar.sequence({json.member(quoted("name"), quoted(name)), json.comma,
                                       json.member(quoted(notation_->arguments_key), arguments)}));
}

Grammar::Rule ToolUse::calls(const JsonRules& json) const {
  Grammar& grammar = json.grammar;
  std::vector<Grammar::Rule> options;
  for (const OrderedJson& function : functions_) options.push_back(call_of(json, function));
  const Grammar::Rule call = grammar.choice(options);
  if (notation_->opening.empty()) return call;
  const int32_t most = allows_several_ ? kMostCalls : 1;
  const Grammar::Rule marked = grammar.sequence({grammar.literal(notation_->opening), json.space,
                                                 notation_->is_list ? json.array(json.items(call, 1, most)) : call,
                                                 notation_->closing.empty() ? Grammar::kEmpty : json.space,
                                                 grammar.literal(notation_->closing)});
  return notation_->is_list
             ? marked
             : grammar.sequence({marked, grammar.repeat(grammar.sequence({json.space, marked}), 0, most - 1)});
}

std::vector<std::string> ToolUse::openings() const {
  std::vector<std::string> all;
  for (const OrderedJson& function : functions_) {
    if (all.empty() || notation_->opening.empty())
      all.push_back(opening_of(*notation_, function["name"].get<std::string>()));
  }
  return all;
}

std::pair<std::string_view, std::vector<ToolCall>> ToolUse::read(std::string_view reply) const {
  size_t start = reply.size();
  if (must_call()) start = 0;
  for (const std::string& opening : openings()) start = std::min(start, reply.find(opening));
  std::vector<ToolCall> found = calls_in(reply.substr(start), *notation_);
  const auto is_offered = [&](const ToolCall& call) {
    return std::ranges::any_of(
        functions_, [&](const OrderedJson& function) { return function["name"].get<std::string>() == call.name; });
  };
  found.erase(std::ranges::find_if_not(found, is_offered), found.end());
  return {found.empty() ? reply : reply.substr(0, start), std::move(found)};
}

}  // namespace hexport
