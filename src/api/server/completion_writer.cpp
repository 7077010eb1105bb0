#include "api/server/completion_writer.h"

#include <ctime>
#include <random>

#include "support/platform/entropy.h"
#include "tasks/text/unicode.h"

namespace hexport::api {
namespace {

std::string random_word(size_t length) {
  constexpr std::string_view kLetters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
  std::mt19937_64 random(unforeseeable_number());
  std::string word(length, ' ');
  for (char& letter : word) letter = kLetters[random() % kLetters.size()];
  return word;
}

const char* finish_reason_of(const Reply& reply) {
  if (reply.stop == Stop::kMaxTokens || reply.stop == Stop::kContextFull) return "length";
  return reply.calls.empty() ? "stop" : "tool_calls";
}

/// Null if there are none.
Json json_of(const std::vector<ToolCall>& calls, bool numbers_them) {
  constexpr size_t kIdLength = 9;  // Mistral's templates take no other.
  Json list;
  for (const auto& [name, arguments] : calls) {
    Json call = {
        {"id", random_word(kIdLength)}, {"type", "function"}, {"function", {{"name", name}, {"arguments", arguments}}}};
    if (numbers_them) call["index"] = list.size();
    list.push_back(std::move(call));
  }
  return list;
}

}  // namespace

CompletionWriter::CompletionWriter(const CompletionRequest& request, const std::string& model,
                                   const Tokenizer& tokenizer, Send send)
    : request_(request), tokenizer_(tokenizer), send_(std::move(send)) {
  const char* object = !request.is_chat() ? "text_completion"
                       : request.streams  ? "chat.completion.chunk"
                                          : "chat.completion";
  head_ = {{"id", (request.is_chat() ? "chatcmpl-" : "cmpl-") + random_word(24)},
           {"object", object},
           {"created", std::time(nullptr)},
           {"model", model}};
}

void CompletionWriter::start(std::string echo, std::vector<std::string> call_openings) {
  ++index_;
  unsent_text_ = std::move(echo);
  calls_ = MarkWatcher(std::move(call_openings));
  scored_characters_ = 0;
  has_role_ = false;
}

void CompletionWriter::add_text(std::string_view text) {
  unsent_text_ += calls_.push(text);
  if (request_.streams && !unsent_text_.empty())
    send_(object_with(Json::array({choice_with(std::exchange(unsent_text_, {}))})));
}

void CompletionWriter::finish(const Reply& reply) {
  if (index_ % request_.choices == 0) prompt_tokens_ += std::ssize(reply.prompt), cached_tokens_ += reply.cached;
  reply_tokens_ += std::ssize(reply.tokens);
  if (reply.calls.empty()) unsent_text_ += calls_.held();
  Json calls = json_of(reply.calls, request_.streams);
  if (request_.streams && (!unsent_text_.empty() || !calls.is_null()))
    send_(object_with(Json::array({choice_with(std::exchange(unsent_text_, {}), std::exchange(calls, {}))})));
  const Json last = choice_with(unsent_text_, calls, finish_reason_of(reply));
  request_.streams ? send_(object_with(Json::array({last}))) : choices_.push_back(last);
}

Json CompletionWriter::close() {
  Json whole = object_with(std::move(choices_));
  whole["usage"] = {{"prompt_tokens", prompt_tokens_},
                    {"completion_tokens", reply_tokens_},
                    {"total_tokens", prompt_tokens_ + reply_tokens_},
                    {"prompt_tokens_details", {{"cached_tokens", cached_tokens_}}}};
  if (request_.streams && request_.streams_usage) send_(whole);
  return request_.streams ? Json() : whole;
}

Json CompletionWriter::object_with(Json choices) const {
  Json object = head_;
  object["choices"] = std::move(choices);
  return object;
}

Json CompletionWriter::choice_with(const std::string& text, const Json& calls, const char* reason) {
  Json choice = {
      {"index", index_}, {"logprobs", take_scores()}, {"finish_reason", reason != nullptr ? Json(reason) : Json()}};
  if (!request_.is_chat()) return choice["text"] = text, choice;
  Json& message = choice[request_.streams ? "delta" : "message"] = Json::object();
  const bool is_first = !std::exchange(has_role_, true);
  if (is_first) message["role"] = "assistant";
  if (is_first || !text.empty()) message["content"] = text.empty() && !calls.is_null() ? Json() : Json(text);
  if (!calls.is_null()) message["tool_calls"] = calls;
  return choice;
}

/// Control tokens, such as the one that ends a reply, are no part of its content.
Json CompletionWriter::take_scores() {
  if (!request_.manner.rules.alternatives) return {};
  const auto text_of = [&](const TokenScore& score) {
    Utf8Stream stream;
    const std::string whole = stream.push(tokenizer_.decode(score.token));
    return whole + stream.finish();
  };
  const auto in_chat = [&](const TokenScore& score) {
    const std::string_view bytes = tokenizer_.decode(score.token);
    return Json{{"token", text_of(score)},
                {"logprob", score.logprob},
                {"bytes", std::vector<uint8_t>(bytes.begin(), bytes.end())}};
  };
  const Json none = Json::array();
  Json all = request_.is_chat()
                 ? Json{{"content", none}}
                 : Json{{"tokens", none}, {"token_logprobs", none}, {"top_logprobs", none}, {"text_offset", none}};
  for (const std::vector<TokenScore>& scores : std::exchange(unsent_scores_, {})) {
    if (tokenizer_.is_control(scores[0].token)) continue;
    const Span<const TokenScore> likeliest = Span<const TokenScore>(scores).subspan(1);
    if (request_.is_chat()) {
      Json& top = all["content"].emplace_back(in_chat(scores[0]))["top_logprobs"] = none;
      for (const TokenScore& score : likeliest) top.push_back(in_chat(score));
      continue;
    }
    all["tokens"].push_back(text_of(scores[0]));
    all["token_logprobs"].push_back(scores[0].logprob);
    all["text_offset"].push_back(
        std::exchange(scored_characters_, scored_characters_ + codes_of(text_of(scores[0])).size()));
    Json& top = all["top_logprobs"].emplace_back(Json::object());
    for (const TokenScore& score : likeliest) top.emplace(text_of(score), score.logprob);
  }
  return all;
}

}  // namespace hexport::api
