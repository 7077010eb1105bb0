#include "runtime/generation/generator.h"

#include "support/common/failure.h"
#include "support/platform/stopwatch.h"
#include "tasks/text/unicode.h"

namespace hexport {
namespace {

double per_second(int64_t tokens, double milliseconds) {
  return tokens > 0 && milliseconds > 0 ? 1000 * static_cast<double>(tokens) / milliseconds : 0;
}

}  // namespace

std::string_view name_of(Stop stop) {
  constexpr std::array kNames{"stop_token", "max_tokens", "context_full", "cancelled"};
  return kNames[static_cast<size_t>(stop)];
}

double Reply::prefill_tokens_per_s() const { return per_second(prefilled(), prefill_ms); }

double Reply::decode_tokens_per_s() const { return per_second(std::ssize(tokens) - 1, decode_ms); }

Generator::Generator(Decoder& decoder, const Tokenizer* tokenizer, std::vector<Token> stop_tokens,
                     const Sampling& sampling)
    : decoder_(decoder), tokenizer_(tokenizer), stop_tokens_(std::move(stop_tokens)), sampler_(sampling) {}

/// The last token is run even if the cache has it, for its logits.
int64_t Generator::keep_shared_start(Span<const Position> prompt) {
  cached_.resize(std::min(std::ssize(cached_), decoder_.length()));  // A change of adapter empties it.
  cached_.erase(std::ranges::mismatch(cached_, prompt.first(prompt.size() - 1)).in1, cached_.end());
  decoder_.rewind(std::ssize(cached_));
  return std::ssize(cached_);
}

Token Generator::next_after(Span<const Position> positions) {
  const Tensor logits = decoder_.feed(positions);
  append(cached_, positions);
  return sampler_.draw(logits.values());
}

bool Generator::is_stop(Token token) const { return std::ranges::count(stop_tokens_, token) > 0; }

std::string_view Generator::bytes_to_show(Token token) const {
  return tokenizer_ == nullptr || is_stop(token) || tokenizer_->is_control(token) ? "" : tokenizer_->decode(token);
}

std::optional<Stop> Generator::reason_to_stop(const Reply& reply, int64_t max_tokens) const {
  if (!reply.tokens.empty() && is_stop(reply.tokens.back())) return Stop::kStopToken;
  if (std::ssize(reply.tokens) >= max_tokens) return Stop::kMaxTokens;
  if (std::ssize(reply.prompt) + std::ssize(reply.tokens) >= decoder_.context()) return Stop::kContextFull;
  return std::nullopt;
}

Reply Generator::complete(Sequence prompt, int64_t max_tokens, const OnText& on_text) {
  if (prompt.empty()) fail("the prompt is empty, and the model needs a token to continue from");
  Reply reply{.prompt = std::move(prompt)};
  reply.cached = keep_shared_start(reply.prompt);
  bool wanted = true;
  const auto emit = [&](const std::string& text) {
    reply.text += text;
    if (wanted && on_text && !text.empty()) wanted = on_text(text);
  };

  Utf8Stream stream;
  std::optional<Stop> stop;
  for (Sequence fresh(reply.prompt.begin() + reply.cached, reply.prompt.end());
       wanted && !(stop = reason_to_stop(reply, max_tokens)); fresh = {{reply.tokens.back()}}) {
    const Stopwatch stopwatch;
    const Token token = next_after(fresh);
    (reply.tokens.empty() ? reply.prefill_ms : reply.decode_ms) += stopwatch.milliseconds();
    reply.tokens.push_back(token);
    emit(stream.push(bytes_to_show(token)));
  }
  emit(stream.finish());
  reply.stop = stop.value_or(Stop::kCancelled);
  return reply;
}

}  // namespace hexport
