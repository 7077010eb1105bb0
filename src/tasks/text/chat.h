#pragma once

#include "support/json/json.h"
#include "tasks/text/jinja/value.h"
#include "tasks/text/tokenizer.h"

namespace hexport {

/// A photo, or rows of embeddings, in a message.
struct Attachment {
  std::vector<Passage> passages;
  std::string text_before;
};

struct ChatMessage {
  jinja::Dict fields;                ///< As Transformers has them: `role`, `content`, perhaps `tool_calls` and others.
  std::vector<Attachment> attached;  ///< They go before its content.

  bool is_from(const char* role) const { return *fields.named("role") == role; }
};

struct ToolCall {
  std::string name;
  std::string arguments;  ///< A JSON object, as the model wrote it.

  /// That object; or its text, if a number in it is too long to come through.
  OrderedJson parsed_arguments() const;
};

/// Fails unless the text is UTF-8.
ChatMessage chat_message(const char* role, std::string_view text, std::vector<Attachment> attached = {});

/// A reply that calls tools.
ChatMessage calling_message(std::string_view text, const std::vector<ToolCall>& calls);

/// A conversation up to the point where the model is to speak.
struct Chat {
  std::vector<ChatMessage> messages;
  jinja::Value tools = nullptr;
  bool no_thinking = false;  ///< Has the model answer at once, as Transformers' `enable_thinking=False` does.
  jinja::Dict variables;     ///< Any others for the template.

  /// In place of any that it starts with.
  void set_system(std::string_view text);
};

/// Each from a JSON list, as `apply_chat_template` takes it. Errors call that `source`.
std::vector<ChatMessage> messages_of(const OrderedJson& json, std::string_view source);
jinja::Value tools_of(const OrderedJson& json, std::string_view source);

/// Objects keep their order, and all strings are the user's.
jinja::Value template_value_of(const OrderedJson& json);

}  // namespace hexport
