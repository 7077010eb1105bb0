#pragma once

#include "runtime/generation/decoder.h"
#include "runtime/generation/guesser.h"
#include "runtime/generation/sampler.h"
#include "tasks/text/tokenizer.h"

namespace hexport {

enum class Stop : uint8_t { kStopToken, kMaxTokens, kContextFull, kCancelled };

/// "stop_token", "max_tokens", "context_full" or "cancelled".
std::string_view name_of(Stop stop);

struct Reply {
  Sequence prompt;            ///< All that came before it, earlier turns included.
  int64_t cached = 0;         ///< How many of those the cache held already.
  std::vector<Token> tokens;  ///< With the stop token, if one ended it.
  std::string text;           ///< Without stop and control tokens.
  Stop stop = Stop::kMaxTokens;
  int64_t tiles = 0;      ///< Of the message's photos.
  double encode_ms = 0;   ///< For those.
  double prefill_ms = 0;  ///< From there to the first token.
  double decode_ms = 0;   ///< From there to the last.
  int64_t steps = 0;      ///< That gave the tokens after the first.

  int64_t prefilled() const { return tokens.empty() ? 0 : std::ssize(prompt) - cached; }
  double prefill_tokens_per_s() const;
  double decode_tokens_per_s() const;
  double tokens_per_step() const;
};

/// Continues prompts, running only the part of each that the decoder's cache does not hold from the one before.
class Generator {
 public:
  /// Returns whether to go on.
  using OnText = std::function<bool(std::string_view)>;

  /// The decoder and the tokenizer must outlive it. With no tokenizer, replies have tokens but no text.
  Generator(Decoder& decoder, const Tokenizer* tokenizer, std::vector<Token> stop_tokens, const Sampling& sampling);

  /// `on_text`, if there is one, gets the text as it comes, in whole characters. Prompt and reply together stay within
  /// the context: a prompt that fills it gets a reply of no tokens.
  Reply complete(Sequence prompt, int64_t max_tokens, const OnText& on_text = {});

 private:
  int64_t keep_shared_start(Span<const Position> prompt);
  void step(Sequence fresh, const Sequence& guessed, const std::function<bool(Token)>& take);
  bool is_stop(Token token) const;
  std::string_view bytes_to_show(Token token) const;
  std::optional<Stop> reason_to_stop(const Reply& reply, int64_t max_tokens) const;

  Decoder& decoder_;
  const Tokenizer* tokenizer_;
  std::vector<Token> stop_tokens_;
  Sampler sampler_;
  bool guesses_;
  Guesser guesser_;
  Sequence cached_;
};

}  // namespace hexport
