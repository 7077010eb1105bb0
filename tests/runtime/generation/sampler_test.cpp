#include "runtime/generation/sampler.h"

#include <cmath>

#include "common/expect_failure.h"

namespace hexport {
namespace {

std::vector<Token> draws(const Sampling& sampling, const std::vector<float>& logits, int count) {
  Sampler sampler(sampling);
  std::vector<Token> tokens(count);
  for (Token& token : tokens) token = sampler.draw(logits);
  return tokens;
}

/// Draws from probabilities of 0.1, 0.4, 0, 0.2 and 0.3, and expects shares in proportion to `weights`.
void expect_shares(const Sampling& sampling, const std::vector<double>& weights) {
  constexpr int kDraws = 10'000;
  const auto tokens = draws(sampling, {std::log(1.F), std::log(4.F), -INFINITY, std::log(2.F), std::log(3.F)}, kDraws);
  double total = 0;
  for (const double weight : weights) total += weight;
  for (Token token = 0; token < std::ssize(weights); ++token) {
    const double share = weights[token] / total;
    const double four_sigma = 4 * std::sqrt(kDraws * share * (1 - share));
    EXPECT_NEAR(std::ranges::count(tokens, token), kDraws * share, four_sigma) << token;
  }
}

TEST(Sampler, FollowsTheSoftmaxAtItsTemperature) {
  expect_shares({.temperature = 1}, {1, 4, 0, 2, 3});
  expect_shares({.temperature = 0.5, .top_k = 0}, {1, 16, 0, 4, 9});
  expect_shares({.temperature = 1e-300}, {0, 1, 0, 0, 0});
}

TEST(Sampler, KeepsTheTopKAndThenTheTopP) {
  expect_shares({.temperature = 1, .top_k = 3}, {0, 4, 0, 2, 3});
  expect_shares({.temperature = 1, .top_p = 0.75}, {0, 4, 0, 2, 3});
  expect_shares({.temperature = 1, .top_k = 3, .top_p = 0.75}, {0, 4, 0, 0, 3});
  expect_shares({.temperature = 1, .top_p = 0}, {0, 1, 0, 0, 0});
}

TEST(Sampler, TakesTheFirstOfEqualBestWhenGreedy) {
  EXPECT_THAT(draws({.temperature = 0}, {1, 5, 5, 2}, 8), testing::Each(1));
  EXPECT_THAT(draws({.top_k = 1}, {1, 5, 5, 2}, 8), testing::Each(1));
}

TEST(Sampler, DrawsWhatTheStandardFixesForASeed) {
  // The C++ standard gives the 10,000th number from this seed. Among 16 equal tokens its top four bits choose.
  const std::vector<float> logits(16);
  EXPECT_EQ(draws({.seed = 5489}, logits, 10'000).back(), 9981545732273789042U >> 60);
  EXPECT_NE(draws({.seed = 1}, logits, 16), draws({.seed = 2}, logits, 16));
}

TEST(Sampler, RefusesWhatHasNoMeaning) {
  EXPECT_FAILURE(draws({}, {0, NAN}, 1), "not finite");
  EXPECT_FAILURE(draws({.temperature = 0}, {0, INFINITY}, 1), "not finite");
  EXPECT_FAILURE(Sampler({.temperature = NAN}), "the temperature");
  EXPECT_FAILURE(Sampler({.top_k = -1}), "top-k");
  EXPECT_FAILURE(Sampler({.top_p = 1.5}), "top-p");
}

}  // namespace
}  // namespace hexport
