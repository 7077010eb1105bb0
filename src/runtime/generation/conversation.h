#pragma once

#include "runtime/generation/generator.h"
#include "tasks/text/chat_template.h"

namespace hexport {

/// Turns with a model, each of which sees those before it.
class Conversation {
 public:
  struct Style {
    std::optional<ChatTemplate> chat;  ///< With none, each message goes on from the last reply as it stands.
    Chat opening;                      ///< What comes before the first message, if there is a template.
    std::vector<Token> stop_tokens;    ///< A control token with which the template ends a reply is one too.
    Sampling sampling;
    std::optional<std::vector<Token>> prefix;  ///< In place of the tokenizer's, where there is no template.
  };

  /// The decoder and the tokenizer must outlive it.
  Conversation(Decoder& decoder, const Tokenizer& tokenizer, const Style& style);

  /// As `Generator::complete`. In a chat, its prompt is what Transformers makes of the whole conversation.
  /// What is attached goes before the message. One that leaves no room for a reply is forgotten.
  Reply say(const std::string& message, const std::vector<Attachment>& attached, int64_t max_tokens,
            const Generator::OnText& on_text = {});

  /// The reply to the messages so far, such as a tool's result. It needs a template.
  Reply answer(int64_t max_tokens, const Generator::OnText& on_text = {}) { return answer(chat_, max_tokens, on_text); }

 private:
  Reply answer(Chat chat, int64_t max_tokens, const Generator::OnText& on_text);

  const Tokenizer& tokenizer_;
  std::optional<ChatTemplate> template_;
  Generator generator_;
  Chat chat_;           // So far, with a template.
  Sequence positions_;  // So far, without one.
};

}  // namespace hexport
