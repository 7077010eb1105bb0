#include "runtime/generation/conversation.h"

namespace hexport {
namespace {

std::vector<Token> all_stop_tokens(const Tokenizer& tokenizer, const Conversation::Style& style) {
  std::vector<Token> stops = style.stop_tokens;
  if (!style.chat) return stops;
  const std::vector<Token> ending = tokenizer.encode(style.chat->ending());
  if (!ending.empty() && tokenizer.is_control(ending[0])) stops.push_back(ending[0]);
  return stops;
}

bool found_no_room(const Reply& reply) { return reply.tokens.empty() && reply.stop == Stop::kContextFull; }

}  // namespace

Conversation::Conversation(Decoder& decoder, const Tokenizer& tokenizer, const Style& style)
    : tokenizer_(tokenizer),
      template_(style.chat),
      generator_(decoder, &tokenizer, all_stop_tokens(tokenizer, style), style.sampling),
      chat_(style.opening),
      positions_(sequence_of(style.prefix.value_or(tokenizer.prefix()))) {}

Reply Conversation::say(const std::string& message, const std::vector<Attachment>& attached, int64_t max_tokens,
                        const Generator::OnText& on_text) {
  if (template_) {
    Chat chat = chat_;
    chat.messages.push_back(chat_message("user", message, attached));
    return answer(std::move(chat), max_tokens, on_text);
  }
  std::vector<Passage> passages;
  for (const Attachment& attachment : attached) {
    passages.push_back({attachment.text_before, true});
    std::ranges::copy(attachment.passages, std::back_inserter(passages));
  }
  Sequence prompt = positions_;
  append(prompt, tokenizer_.encode_passages(passages));
  append(prompt, sequence_of(tokenizer_.encode(message, "the prompt")));
  Reply reply = generator_.complete(std::move(prompt), max_tokens, on_text);
  if (found_no_room(reply)) return reply;
  positions_ = reply.prompt;
  append(positions_, sequence_of(reply.tokens));
  return reply;
}

Reply Conversation::answer(Chat chat, int64_t max_tokens, const Generator::OnText& on_text) {
  Reply reply = generator_.complete(tokenizer_.encode_passages(template_.value().render(chat)), max_tokens, on_text);
  if (found_no_room(reply)) return reply;
  chat.messages.push_back(template_->remember(reply.text));
  chat_ = std::move(chat);
  return reply;
}

}  // namespace hexport
