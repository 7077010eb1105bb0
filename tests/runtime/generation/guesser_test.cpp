#include <gtest/gtest.h>

#include <numeric>

#include "runtime/generation/generator.h"
#include "runtime/generation/rescore.h"

namespace hexport {
namespace {

constexpr int64_t kTokens = 500;

/// Its logits depend on all that the cache holds. With `copies`, the token that stood 40 places back is the likeliest.
class ToyDecoder final : public Decoder {
 public:
  explicit ToyDecoder(float copies, int64_t capacity = 400) : Decoder({capacity, kTokens}), copies_(copies) {}

  double cost_of(int64_t count) const override { return count == 1 ? 1 : 1.25; }

  double spent = 0;

 private:
  void run(Span<const Position> positions, int64_t rows, const OnLogits& on_logits) override {
    spent += cost_of(rows);
    cache_.resize(length());
    for (int64_t left = std::ssize(positions); const Position& position : positions) {
      cache_.push_back(position.token);
      if (left-- > rows) continue;
      std::minstd_rand noise(std::accumulate(cache_.begin(), cache_.end(), 1U,
                                             [](uint32_t sum, Token token) { return 31 * sum + token; }));
      std::vector<float> logits(kTokens);
      for (float& logit : logits) logit = static_cast<float>(noise() % 1000) / 1000;
      logits[cache_[cache_.size() - 40]] += copies_;
      on_logits(logits);
    }
  }

  float copies_;
  std::vector<Token> cache_;
};

Sequence forty_tokens() {
  std::vector<Token> tokens(40);
  std::iota(tokens.begin(), tokens.end(), 0);
  return sequence_of(tokens);
}

/// Two replies, of which the second goes on from the first.
std::vector<Reply> converse(ToyDecoder& decoder, const Sampling& sampling, int64_t limit, int stop_token) {
  Generator generator(decoder, nullptr, {stop_token}, sampling);
  std::vector<Reply> replies = {generator.complete(forty_tokens(), limit)};
  Sequence longer = replies[0].prompt;
  append(longer, sequence_of(replies[0].tokens));
  replies.push_back(generator.complete(longer, limit));
  return replies;
}

TEST(Guessing, ChangesNoTokenWhereverAReplyEnds) {
  for (uint64_t seed = 0; seed < 24; ++seed) {
    const auto replies = [&](bool guesses) {
      ToyDecoder decoder(4.5f + static_cast<float>(seed % 4), 200 + static_cast<int64_t>(seed));
      return converse(decoder, {.seed = seed, .guesses = guesses}, 70 + 3 * static_cast<int64_t>(seed),
                      seed % 3 == 0 ? 25 : -1);
    };
    const std::vector<Reply> guessed = replies(true), plain = replies(false);
    for (size_t turn = 0; turn < 2; ++turn) {
      EXPECT_EQ(guessed[turn].tokens, plain[turn].tokens) << seed;
      EXPECT_EQ(guessed[turn].stop, plain[turn].stop) << seed;
      EXPECT_EQ(guessed[turn].cached, plain[turn].cached) << seed;
      EXPECT_EQ(plain[turn].tokens_per_step(), 1);
    }
  }
}

TEST(Guessing, TakesManyTokensAStepOfARepeatedPassage) {
  ToyDecoder decoder(100);
  EXPECT_GT(converse(decoder, {}, 150, -1)[0].tokens_per_step(), 10);
}

TEST(Guessing, GivesUpWhereItIsNeverRight) {
  ToyDecoder decoder(0);
  converse(decoder, {}, 150, -1);
  EXPECT_LT(decoder.spent, 1.01 * 300);
}

TEST(Rescoring, FindsTheWinnerThatRoughLogitsMissed) {
  std::vector<float> table, logits;
  for (int token = 0; token < 1000; ++token) {
    table.insert(table.end(), {static_cast<float>(token), 1});
    logits.push_back(static_cast<float>(2 * token + (token % 7 == 0 ? 30 : 0)));
  }
  rescore_likeliest(logits, std::array{2.0f, 0.5f}, Tensor::of({1000, 2}, table));
  EXPECT_EQ(std::ranges::max_element(logits) - logits.begin(), 999);
  EXPECT_EQ(logits[994], 1988.5f);
  EXPECT_EQ(logits[7], 44);
}

}  // namespace
}  // namespace hexport
