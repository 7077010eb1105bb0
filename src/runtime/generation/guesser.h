#pragma once

#include <array>

#include "runtime/generation/decoder.h"

namespace hexport {

/// Guesses how a text goes on from what followed its last few tokens where they stood before. It learns how often that
/// is right, from every token, so it stops guessing where the text does not repeat itself.
class Guesser {
 public:
  /// What it has learnt stays.
  void start(Span<const Position> prompt);

  void push(Token next);

  /// As many tokens, up to `most`, as give the decoder the most for its time if it checks them after the last one.
  Sequence guess(const Decoder& decoder, int64_t most) const;

 private:
  static constexpr size_t kLengths = 8;  // Longer matches count as this long.

  struct Record {
    double hits = 0, tries = 0;
  };

  void find_match();
  double chance(size_t matched) const;

  std::vector<Token> text_;
  size_t matched_ = 0;  // So many of the last tokens also stand just before `source_`.
  size_t source_ = 0;
  std::array<Record, kLengths> records_;
};

}  // namespace hexport
