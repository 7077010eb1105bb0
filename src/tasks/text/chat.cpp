#include "tasks/text/chat.h"

#include "support/common/failure.h"
#include "tasks/text/jinja/from_json.h"
#include "tasks/text/unicode.h"

namespace hexport {
namespace {

jinja::Value read_objects(const Path& file, std::string_view example) {
  jinja::Value list = jinja::from_json(map_file(file).text(), file.string());
  if (!list.is_list() || !std::ranges::all_of(list.list().items, &jinja::Value::is_dict))
    fail("{} must be a JSON list of objects, such as [{}]", file.string(), example);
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

ChatMessage chat_message(const char* role, std::string_view text, std::vector<Attachment> attached) {
  require_utf8(text, "the prompt");
  for (const Attachment& attachment : attached) require_utf8(attachment.text_before, "the prompt");
  return {{{"role", role}, {"content", jinja::Text(text, jinja::Origin::kUser)}}, std::move(attached)};
}

void Chat::set_system(std::string_view text) {
  if (!messages.empty() && *messages[0].fields.named("role") == "system") messages.erase(messages.begin());
  messages.insert(messages.begin(), chat_message("system", text));
}

std::vector<ChatMessage> read_messages(const Path& file) {
  std::vector<ChatMessage> messages;
  for (const jinja::Value& given : read_objects(file, R"({"role": "user", "content": "Hello"})").items()) {
    const jinja::Dict& fields = messages.emplace_back(ChatMessage{as_templates_see(given.dict())}).fields;
    const jinja::Value *role = fields.named("role"), *content = fields.named("content");
    if (role == nullptr || !role->is_text()) fail("{}: message {} has no \"role\"", file.string(), messages.size());
    if (content != nullptr && content->is_list() && std::ranges::any_of(content->list().items, is_media))
      fail("{}: message {} has a part that is not text\n  give photos with --image", file.string(), messages.size());
  }
  if (messages.empty()) fail("{} has no message", file.string());
  return messages;
}

jinja::Value read_tools(const Path& file) {
  return read_objects(file, R"({"type": "function", "function": {"name": "get_time", ...}})");
}

}  // namespace hexport
