#pragma once

#include "runtime/generation/constraint.h"
#include "runtime/generation/decoder.h"
#include "runtime/generation/guesser.h"
#include "runtime/generation/sampler.h"
#include "tasks/text/chat.h"

namespace hexport {

enum class Stop : uint8_t { kStopToken, kMaxTokens, kContextFull, kCancelled, kStopText };

/// "stop_token", "max_tokens", "context_full", "cancelled" or "stop_text".
std::string_view name_of(Stop stop);

struct Reply {
  Sequence prompt;            ///< All that came before it, earlier turns included.
  int64_t cached = 0;         ///< How many of those the cache held already.
  std::vector<Token> tokens;  ///< With the stop token, if one ended it.
  std::string text;           ///< Without stop and control tokens, and up to any stop text.
  Stop stop = Stop::kMaxTokens;
  int64_t tiles = 0;                            ///< Of the message's photos.
  double encode_ms = 0;                         ///< For those.
  double prefill_ms = 0;                        ///< From there to the first token.
  double decode_ms = 0;                         ///< From there to the last.
  int64_t steps = 0;                            ///< That gave the tokens after the first.
  std::vector<std::vector<TokenScore>> scores;  ///< For each token, if they were asked for.
  std::vector<ToolCall> calls;
  bool was_hurried = false;   ///< Whether it had to take the shortest way to the end of its form.
  size_t said = 0;            ///< With calls, how much of the text comes before them.
  int64_t dropped_turns = 0;  ///< To make room for it.

  int64_t prefilled() const { return tokens.empty() ? 0 : std::ssize(prompt) - cached; }
  double prefill_tokens_per_s() const;
  double decode_tokens_per_s() const;
  double tokens_per_step() const;
};

/// What is asked of each reply, beside how its tokens are drawn.
struct ReplyRules {
  static constexpr size_t kMostStopTexts = 64, kLongestStopText = 1024;
  static constexpr int64_t kMostAlternatives = 20;

  std::vector<std::string> stop_texts;
  std::optional<int64_t> alternatives;  ///< Has each token scored, with so many of the likeliest.
  std::shared_ptr<const Form> form;
  bool starts_text = false;  ///< Whether a reply stands alone, and is no continuation of its prompt's words.

  /// Hears of each token's scores before its text.
  std::function<void(const std::vector<TokenScore>&)> on_scores;

  /// Says how much to use of the start that a prompt shares with the cache. By default, all of it.
  std::function<int64_t(const Sequence& prompt, int64_t shared)> reusable;

  /// Throws UsageError for settings out of range.
  void check() const;
};

/// Continues prompts, running only the part of each that the decoder's cache does not hold from the one before.
class Generator {
 public:
  /// Returns whether to go on.
  using OnText = std::function<bool(std::string_view)>;

  /// The decoder and the tokenizer must outlive it. With no tokenizer, replies have tokens but no text.
  Generator(Decoder& decoder, const Tokenizer* tokenizer, std::vector<Token> stop_tokens, const Sampling& sampling,
            ReplyRules rules = {});

  /// `on_text`, if there is one, gets the text as it comes, in whole characters. Prompt and reply together stay within
  /// the context: a prompt that fills it gets a reply of no tokens.
  Reply complete(Sequence prompt, int64_t max_tokens, const OnText& on_text = {});

 private:
  int64_t keep_shared_start(const Sequence& prompt);
  void step(Sequence fresh, const Sequence& guessed, const Decoder::OnLogits& take, const Reply& reply);
  Token choose(Span<const float> logits, Constraint* constraint, int64_t room, Reply& reply);
  bool is_stop(Token token) const;
  std::string_view bytes_to_show(Token token) const;
  std::optional<Stop> reason_to_stop(const Reply& reply, int64_t max_tokens) const;

  Decoder& decoder_;
  const Tokenizer* tokenizer_;
  std::vector<Token> stop_tokens_;
  Sampler sampler_;
  bool guesses_;
  Guesser guesser_;
  ReplyRules rules_;
};

}  // namespace hexport
