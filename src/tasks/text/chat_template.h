#pragma once

#include "tasks/text/chat.h"
#include "tasks/text/jinja/template.h"
#include "tasks/text/language.h"

namespace hexport {

/// How a model wants a conversation written: a Jinja template, run as Transformers' `apply_chat_template` runs it.
class ChatTemplate {
 public:
  /// Errors call it `name`. It sees `variables`, such as `bos_token`, beside the conversation.
  ChatTemplate(std::string_view source, jinja::Dict variables, std::string name);

  /// The prompt for the model's next reply.
  std::vector<Passage> render(const Chat& chat) const;

  /// Tries it on short chats, and returns the prompt of the longest. It may refuse some of them, as one that takes no
  /// system prompt does, but not all, and any other error is a failure.
  std::vector<Passage> rehearse() const;

  /// What it writes after a reply.
  std::string ending() const;

  /// The message that a reply is in later turns.
  ChatMessage remember(std::string_view reply) const;

  /// What it makes of a question and this reply; empty if it refuses them.
  std::string write_after_question(const ChatMessage& reply) const;

  bool mentions(std::string_view word) const { return source_.find(word) != std::string::npos; }

 private:
  /// A message's content is one string, or a list of parts as a processor gives it.
  enum class Content : uint8_t { kString, kParts };

  jinja::Text write(const Chat& chat, Content content, bool opens_reply) const;

  /// The same, but empty if it fails. If it refuses the chat, it gets that with a system prompt.
  jinja::Text probe(Chat chat, Content content, bool opens_reply) const;

  std::string name_;
  jinja::Template template_;
  jinja::Dict variables_;
  std::string source_;
  bool marks_photos_ = false;  // Whether it writes a mark for a part that is an image.
  Content usual_content_ = Content::kString;
};

/// A variable for each of the model's special tokens.
jinja::Dict token_variables(const Language& language);

/// None if it has none. Errors call the model `name`.
std::optional<ChatTemplate> own_chat_template(const Language& language, const std::string& name,
                                              bool has_tools = false);

}  // namespace hexport
