#include "tasks/text/chat.h"

#include "support/common/failure.h"
#include "tasks/text/unicode.h"

namespace hexport {
namespace {

jinja::Value objects_of(const OrderedJson& json, std::string_view source, std::string_view example) {
  jinja::Value list;
  try {
    list = template_value_of(json);
  } catch (const Failure& failure) {
    fail("{}: {}", source, failure.what());
  }
  if (!list.is_list() || !std::ranges::all_of(list.list().items, &jinja::Value::is_dict))
    fail("{} must be a JSON list of objects, such as [{}]", source, example);
  return list;
}

/// Templates make control tokens of roles, as in `'<|' + role + '|>'`, so the usual ones count as the template's own.
jinja::Value trusted_if_usual(const jinja::Value& role) {
  for (const char* usual : {"system", "developer", "user", "assistant", "tool", "function", "ipython"}) {
    if (role == usual) return usual;
  }
  return role;
}

bool is_media(const jinja::Value& part) {
  const jinja::Value* type = part.is_dict() ? part.dict().named("type") : nullptr;
  return type != nullptr && (*type == "image" || *type == "image_url" || *type == "video" || *type == "audio");
}

/// Transformers drops the fields that are null, and gives a reply's thought under each name that templates look for.
jinja::Dict as_templates_see(const jinja::Dict& message) {
  jinja::Dict fields;
  for (const auto& [key, value] : message) {
    if (!value.is_none()) fields.set(key, key == "role" ? trusted_if_usual(value) : value);
  }
  for (const char* name : {"reasoning_content", "thinking", "reasoning"}) {
    if (fields.named(name) == nullptr) continue;
    const jinja::Value thought = *fields.named(name);
    if (fields.named("thinking") == nullptr) fields.set("thinking", thought);
    fields.set("reasoning_content", thought);
    break;
  }
  return fields;
}

}  // namespace

jinja::Value template_value_of(const OrderedJson& json) {
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number_unsigned() && json.get<uint64_t>() > INT64_MAX) fail("an integer exceeds the limit of 64 bits");
  if (json.is_number())
    return json.is_number_float() ? jinja::Value(json.get<double>()) : jinja::Value(json.get<int64_t>());
  if (json.is_string()) return jinja::Text(json.get_ref<const std::string&>(), jinja::Origin::kUser);
  if (json.is_array()) {
    jinja::List list;
    for (const auto& item : json) list.items.push_back(template_value_of(item));
    return list;
  }
  if (json.is_null()) return nullptr;
  jinja::Dict dict;
  for (const auto& entry : json.items())
    dict.set(jinja::Text(entry.key(), jinja::Origin::kUser), template_value_of(entry.value()));
  return dict;
}

ChatMessage chat_message(const char* role, std::string_view text, std::vector<Attachment> attached) {
  require_utf8(text, "the prompt");
  for (const Attachment& attachment : attached) require_utf8(attachment.text_before, "the prompt");
  return {{{"role", role}, {"content", jinja::Text(text, jinja::Origin::kUser)}}, std::move(attached)};
}

OrderedJson ToolCall::parsed_arguments() const {
  OrderedJson parsed = parse_ordered_json(arguments, "a call's 'arguments'");
  return holds_huge_number(parsed) ? OrderedJson(arguments) : std::move(parsed);
}

ChatMessage calling_message(std::string_view text, const std::vector<ToolCall>& calls) {
  OrderedJson list = OrderedJson::array();
  for (const ToolCall& made : calls) {
    OrderedJson& call = list.emplace_back(OrderedJson::object());
    call["id"] = fmt::format("call{:05}", list.size());  // Mistral's templates ask for nine letters or digits.
    call["type"] = "function";
    call["function"]["name"] = made.name;
    call["function"]["arguments"] = made.parsed_arguments();
  }
  ChatMessage message = chat_message("assistant", text);
  message.fields.set("tool_calls", template_value_of(list));
  return message;
}

void Chat::set_system(std::string_view text) {
  if (!messages.empty() && messages[0].is_from("system")) messages.erase(messages.begin());
  messages.insert(messages.begin(), chat_message("system", text));
}

std::vector<ChatMessage> messages_of(const OrderedJson& json, std::string_view source) {
  std::vector<ChatMessage> messages;
  for (const jinja::Value& given : objects_of(json, source, R"({"role": "user", "content": "Hello"})").items()) {
    const jinja::Dict& fields = messages.emplace_back(ChatMessage{as_templates_see(given.dict())}).fields;
    const jinja::Value *role = fields.named("role"), *content = fields.named("content");
    if (role == nullptr || !role->is_text()) fail("{}: message {} has no \"role\"", source, messages.size());
    if (content != nullptr && content->is_list() && std::ranges::any_of(content->list().items, is_media))
      fail("{}: message {} has a part that is not text\n  give photos with --image", source, messages.size());
  }
  if (messages.empty()) fail("{} has no message", source);
  return messages;
}

jinja::Value tools_of(const OrderedJson& json, std::string_view source) {
  return objects_of(json, source, R"({"type": "function", "function": {"name": "get_time", ...}})");
}

}  // namespace hexport
