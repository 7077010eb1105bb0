#include "runtime/generation/conversation.h"

#include "support/common/failure.h"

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
      context_(decoder.context()),
      style_(style),
      generator_(decoder, &tokenizer, all_stop_tokens(tokenizer, style), style.sampling, style.rules),
      chat_(style.opening),
      positions_(sequence_of(style.prefix.value_or(tokenizer.prefix()))) {}

Reply Conversation::say(const std::string& message, const std::vector<Attachment>& attached, int64_t max_tokens,
                        const Generator::OnText& on_text) {
  if (style_.chat) return answer({chat_message("user", message, attached)}, max_tokens, on_text);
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

Sequence Conversation::prompt_for(const Chat& chat) const {
  if (!style_.chat) throw UsageError("messages need a chat template");
  return tokenizer_.encode_passages(
      style_.chat->render(style_.tools && style_.spells_out_tools ? style_.tools->spelt_out(chat) : chat));
}

/// A turn starts with a message of the user's. What comes before the first stays, and so does the last.
int64_t Conversation::drop_oldest_turns(Chat& chat, int64_t max_tokens) const {
  std::vector<ptrdiff_t> starts;
  for (ptrdiff_t index = 0; index < std::ssize(chat.messages); ++index) {
    if (chat.messages[index].is_from("user")) starts.push_back(index);
  }
  if (starts.empty()) return 0;
  const auto from = [&](ptrdiff_t start) {
    Chat shorter = chat;
    shorter.messages.erase(shorter.messages.begin() + starts[0], shorter.messages.begin() + start);
    return shorter;
  };
  const auto is_too_long = [&](ptrdiff_t start) {
    return std::ssize(prompt_for(from(start))) + std::min(max_tokens, context_ / 4) > context_;
  };
  if (!is_too_long(starts[0])) return 0;
  const auto first = std::partition_point(starts.begin(), starts.end() - 1, is_too_long);
  chat = from(*first);
  return first - starts.begin();
}

Reply Conversation::answer(const std::vector<ChatMessage>& more, int64_t max_tokens, const Generator::OnText& on_text) {
  Chat chat = chat_;
  chat.messages.insert(chat.messages.end(), more.begin(), more.end());
  const int64_t dropped = style_.drops_turns ? drop_oldest_turns(chat, max_tokens) : 0;
  Reply reply = generator_.complete(prompt_for(chat), max_tokens, on_text);
  if (found_no_room(reply)) return reply;
  reply.dropped_turns = dropped;
  std::string_view said = reply.text;
  if (style_.tools) std::tie(said, reply.calls) = style_.tools->read(reply.text);
  reply.said = said.size();
  const bool keeps_calls = style_.spells_out_tools && !reply.calls.empty();
  chat.messages.push_back(keeps_calls ? calling_message(said, reply.calls) : style_.chat.value().remember(reply.text));
  chat_ = std::move(chat);
  return reply;
}

}  // namespace hexport
