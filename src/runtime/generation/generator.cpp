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
  constexpr std::array kNames{"stop_token", "max_tokens", "context_full", "cancelled", "stop_text"};
  return kNames[static_cast<size_t>(stop)];
}

double Reply::prefill_tokens_per_s() const { return per_second(prefilled(), prefill_ms); }

double Reply::decode_tokens_per_s() const { return per_second(std::ssize(tokens) - 1, decode_ms); }

double Reply::tokens_per_step() const { return steps > 0 ? static_cast<double>(tokens.size() - 1) / steps : 1; }

void ReplyRules::check() const {
  if (stop_texts.size() > kMostStopTexts)
    throw UsageError(fmt::format("there may be at most {} stop texts", kMostStopTexts));
  for (const std::string& text : stop_texts) {
    require_utf8(text, "a stop text");
    if (text.empty() || text.size() > kLongestStopText)
      throw UsageError(fmt::format("a stop text must have from 1 to {} bytes", kLongestStopText));
  }
  if (alternatives && (*alternatives < 0 || *alternatives > kMostAlternatives))
    throw UsageError(fmt::format("log-probabilities come with 0 to {} of the likeliest tokens", kMostAlternatives));
}

Generator::Generator(Decoder& decoder, const Tokenizer* tokenizer, std::vector<Token> stop_tokens,
                     const Sampling& sampling, ReplyRules rules)
    : decoder_(decoder),
      tokenizer_(tokenizer),
      stop_tokens_(std::move(stop_tokens)),
      sampler_(sampling),
      guesses_(sampling.guesses),
      rules_(std::move(rules)) {}

/// The last token is run even if the cache has it, for its logits.
int64_t Generator::keep_shared_start(const Sequence& prompt) {
  const Sequence& held = decoder_.held();
  const int64_t shared = std::ranges::mismatch(held, prompt).in1 - held.begin();
  decoder_.rewind(std::min(rules_.reusable ? rules_.reusable(prompt, shared) : shared, std::ssize(prompt) - 1));
  return decoder_.length();
}

/// Each token is drawn from the logits that it would have had anyway, so a guess decides only how many a step gives.
void Generator::step(Sequence fresh, const Sequence& guessed, const Decoder::OnLogits& take, const Reply& reply) {
  const int64_t known = decoder_.length() + std::ssize(fresh);
  int64_t right = 0;
  append(fresh, guessed);
  decoder_.feed(fresh, std::ssize(guessed) + 1, [&](Span<const float> logits) {
    const bool goes_on = take(logits) && right < std::ssize(guessed) && reply.tokens.back() == guessed[right].token;
    right += goes_on ? 1 : 0;
    return goes_on;
  });
  decoder_.rewind(known + right);
}

Token Generator::choose(Span<const float> logits, Constraint* constraint, int64_t room, Reply& reply) {
  Token token = sampler_.draw(logits, constraint != nullptr ? constraint->allowed() : Span<const uint8_t>());
  if (constraint != nullptr) token = constraint->within(room, token), constraint->push(bytes_to_show(token));
  sampler_.push(token);
  guesser_.push(token);
  if (rules_.alternatives) reply.scores.push_back(score_tokens(logits, token, *rules_.alternatives));
  if (rules_.alternatives && rules_.on_scores) rules_.on_scores(reply.scores.back());
  return reply.tokens.emplace_back(token);
}

bool Generator::is_stop(Token token) const { return std::ranges::count(stop_tokens_, token) > 0; }

std::string_view Generator::bytes_to_show(Token token) const {
  if (tokenizer_ == nullptr || is_stop(token)) return "";
  const bool is_mark = rules_.form && std::ranges::count(rules_.form->marks, token) > 0;
  return tokenizer_->is_control(token) && !is_mark ? "" : tokenizer_->decode(token);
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
  std::optional<Stop> stop = reason_to_stop(reply, max_tokens);
  if (stop) return reply.stop = *stop, reply;
  reply.cached = keep_shared_start(reply.prompt);
  const auto constraint = rules_.form ? std::make_unique<Constraint>(*rules_.form, *tokenizer_, stop_tokens_) : nullptr;
  const int64_t most = std::min(max_tokens, decoder_.context() - std::ssize(reply.prompt));

  bool wanted = true, drops_space = rules_.starts_text && tokenizer_->drops_first_space();
  const auto emit = [&](const std::string& text) {
    reply.text += text;
    if (wanted && on_text && !text.empty()) wanted = on_text(text);
  };
  Utf8Stream stream;
  MarkWatcher stop_text(rules_.stop_texts);
  Stopwatch stopwatch;
  const auto take = [&](Span<const float> logits) {
    double& time = reply.tokens.empty() ? reply.prefill_ms : reply.decode_ms;
    std::string_view bytes = bytes_to_show(choose(logits, constraint.get(), most - std::ssize(reply.tokens), reply));
    time += stopwatch.milliseconds();
    if (!bytes.empty() && std::exchange(drops_space, false) && bytes[0] == ' ') bytes.remove_prefix(1);
    emit(stop_text.push(stream.push(bytes)));
    if (wanted)
      stop = stop_text.has_found()                     ? Stop::kStopText
             : constraint && constraint->is_finished() ? Stop::kStopToken
                                                       : reason_to_stop(reply, max_tokens);
    stopwatch = {};
    return wanted && !stop;
  };
  sampler_.start(reply.prompt);
  guesser_.start(reply.prompt);
  step({reply.prompt.begin() + reply.cached, reply.prompt.end()}, {}, take, reply);
  for (; wanted && !stop; ++reply.steps) {
    const int64_t room = std::min(most - std::ssize(reply.tokens), decoder_.most_together());
    step({{reply.tokens.back()}}, guesser_.guess(decoder_, guesses_ && room > 0 ? room - 1 : 0), take, reply);
  }
  emit(stop_text.push(stream.finish()));
  if (!stop_text.has_found()) emit(stop_text.held());
  reply.stop = stop.value_or(Stop::kCancelled);
  reply.was_hurried = constraint && constraint->was_hurried();
  if (reply.was_hurried) reply.stop = most == max_tokens ? Stop::kMaxTokens : Stop::kContextFull;
  return reply;
}

}  // namespace hexport
