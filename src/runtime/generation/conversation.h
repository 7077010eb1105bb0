#pragma once

#include "runtime/generation/generator.h"
#include "tasks/text/tool_use.h"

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
    ReplyRules rules;
    std::optional<ToolUse> tools;   ///< Reads the calls in a reply.
    bool spells_out_tools = false;  ///< Whether that also makes up for what the template would leave out.
    bool drops_turns = false;       ///< Whether the oldest turns make way, when a reply would lack room.
  };

  /// The decoder and the tokenizer must outlive it.
  Conversation(Decoder& decoder, const Tokenizer& tokenizer, const Style& style);

  /// As `Generator::complete`. In a chat, its prompt is what Transformers makes of the whole conversation.
  /// What is attached goes before the message. One that leaves no room for a reply is forgotten.
  Reply say(const std::string& message, const std::vector<Attachment>& attached, int64_t max_tokens,
            const Generator::OnText& on_text = {});

  /// The reply to the messages so far and these, such as a tool's result. It needs a template.
  Reply answer(const std::vector<ChatMessage>& more, int64_t max_tokens, const Generator::OnText& on_text = {});

  const std::optional<ToolUse>& tools() const { return style_.tools; }

 private:
  Sequence prompt_for(const Chat& chat) const;
  int64_t drop_oldest_turns(Chat& chat, int64_t max_tokens) const;

  const Tokenizer& tokenizer_;
  int64_t context_;
  Style style_;
  Generator generator_;
  Chat chat_;           // So far, with a template.
  Sequence positions_;  // So far, without one.
};

}  // namespace hexport
