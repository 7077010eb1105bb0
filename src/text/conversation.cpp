#include "text/conversation.h"

namespace hexport {
namespace {

std::vector<Token> all_stop_tokens(const Tokenizer& tokenizer, const Conversation::Style& style) {
  std::vector<Token> stops = style.stop_tokens;
  if (!style.chat) return stops;
  const std::vector<Token> ending = tokenizer.encode(style.chat->assistant.suffix);
  if (!ending.empty() && tokenizer.is_control(ending[0])) stops.push_back(ending[0]);
  return stops;
}

}  // namespace

Conversation::Conversation(Decoder& decoder, const Tokenizer& tokenizer, const Style& style)
    : tokenizer_(tokenizer),
      template_(style.chat),
      generator_(decoder, &tokenizer, all_stop_tokens(tokenizer, style), style.sampling),
      chat_{.system = style.system},
      tokens_(style.prefix.value_or(tokenizer.prefix())) {}

Reply Conversation::say(const std::string& message, int64_t max_tokens, const Generator::OnText& on_text) {
  if (template_) {
    Chat chat = chat_;
    chat.messages.push_back(message);
    Reply reply = generator_.complete(tokenizer_.encode_passages(template_->render(chat)), max_tokens, on_text);
    chat.messages.push_back(reply.text);
    chat_ = std::move(chat);
    return reply;
  }
  std::vector<Token> prompt = tokenizer_.encode(message, "the prompt");
  prompt.insert(prompt.begin(), tokens_.begin(), tokens_.end());
  Reply reply = generator_.complete(std::move(prompt), max_tokens, on_text);
  tokens_ = reply.prompt;
  tokens_.insert(tokens_.end(), reply.tokens.begin(), reply.tokens.end());
  return reply;
}

}  // namespace hexport
