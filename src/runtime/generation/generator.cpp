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

double Reply::tokens_per_step() const { return steps > 0 ? static_cast<double>(tokens.size() - 1) / steps : 1; }

Generator::Generator(Decoder& decoder, const Tokenizer* tokenizer, std::vector<Token> stop_tokens,
                     const Sampling& sampling)
    : decoder_(decoder),
      tokenizer_(tokenizer),
      stop_tokens_(std::move(stop_tokens)),
      sampler_(sampling),
      guesses_(sampling.guesses) {}

/// The last token is run even if the cache has it, for its logits.
int64_t Generator::keep_shared_start(Span<const Position> prompt) {
  cached_.resize(std::min(std::ssize(cached_), decoder_.length()));  // A change of adapter empties it.
  cached_.erase(std::ranges::mismatch(cached_, prompt.first(prompt.size() - 1)).in1, cached_.end());
  decoder_.rewind(std::ssize(cached_));
  return std::ssize(cached_);
}

/// Each token is drawn from the logits that it would have had anyway, so a guess decides only how many a step gives.
void Generator::step(Sequence fresh, const Sequence& guessed, const std::function<bool(Token)>& take) {
  size_t right = 0;
  append(fresh, guessed);
  decoder_.feed(fresh, std::ssize(guessed) + 1, [&](Span<const float> logits) {
    const Token token = sampler_.draw(logits);
    guesser_.push(token);
    const bool goes_on = take(token) && right < guessed.size() && token == guessed[right].token;
    right += goes_on ? 1 : 0;
    return goes_on;
  });
  fresh.resize(fresh.size() - guessed.size() + right);
  append(cached_, fresh);
  decoder_.rewind(std::ssize(cached_));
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
  std::optional<Stop> stop = reason_to_stop(reply, max_tokens);
  Stopwatch stopwatch;
  const auto take = [&](Token token) {
    (reply.tokens.empty() ? reply.prefill_ms : reply.decode_ms) += stopwatch.milliseconds();
    reply.tokens.push_back(token);
    emit(stream.push(bytes_to_show(token)));
    if (wanted) stop = reason_to_stop(reply, max_tokens);
    stopwatch = {};
    return wanted && !stop;
  };
  guesser_.start(reply.prompt);
  if (!stop) step({reply.prompt.begin() + reply.cached, reply.prompt.end()}, {}, take);
  for (; wanted && !stop; ++reply.steps) {
    const int64_t room = std::min(max_tokens, decoder_.context() - std::ssize(reply.prompt)) - std::ssize(reply.tokens);
    step({{reply.tokens.back()}}, guesser_.guess(decoder_, guesses_ ? room - 1 : 0), take);
  }
  emit(stream.finish());
  reply.stop = stop.value_or(Stop::kCancelled);
  return reply;
}

}  // namespace hexport
