#include "ops/attention.h"

#include "steps/harness.h"

namespace hexport {
namespace {

// Outputs are means of values up to about 4, under weights whose exponents are off by a few roundings of the scores.
constexpr double kTolerance = 4 * 16 * kRoundoff;

/// Two heads of depth 5 that share one key and one value of depth 3, in a batch of two.
StepCase small_case(int64_t queries, int64_t keys, const Tensor& mask = {}, const Tensor& past = {}) {
  return {Attention{2, 0.4f}, {noise({2, queries, 10}), noise({2, keys, 5}), noise({2, keys, 3}), mask, past}};
}

TEST(AttentionStep, AtTheEdgesOfBlocks) {
  const std::pair<int64_t, int64_t> sizes[] = {
      {1, 1}, {3, 0}, {0, 3}, {17, kBlockKeys}, {2, 2 * kBlockKeys + 1}, {kBlockColumns, 7}, {kBlockColumns + 1, 101}};
  for (const auto& [queries, keys] : sizes) small_case(queries, keys).expect_near_reference(kTolerance);
}

TEST(AttentionStep, OfSeveralWideHeads) {
  for (const int64_t shared : {2, 4}) {
    StepCase(Attention{4, 0.125f}, {noise({1, 19, 4 * 64}), noise({1, 23, shared * 64}), noise({1, 23, shared * 40})})
        .expect_near_reference(kTolerance);
  }
}

TEST(AttentionStep, MasksBroadcast) {
  for (const Shape& shape : {Shape{}, {101}, {67, 1}, {67, 101}, {2, 1, 1, 101}, {2, 1, 1}, {2, 2, 67, 101}}) {
    small_case(67, 101, noise(shape)).expect_near_reference(kTolerance);
  }
}

TEST(AttentionStep, MasksHideWholeRowsAndBlocks) {
  constexpr int64_t kKeys = kBlockKeys + 9;
  Tensor mask = noise({4, kKeys});
  float* rows = mask.writable().data();
  std::fill_n(rows, kKeys, -INFINITY);
  std::fill_n(rows + kKeys, kBlockKeys, -INFINITY);
  std::fill_n(rows + 2 * kKeys + 1, kKeys - 1, -INFINITY);
  std::fill_n(rows + 3 * kKeys, kKeys, std::numeric_limits<float>::lowest());
  small_case(4, kKeys, mask).expect_near_reference(kTolerance);
}

TEST(AttentionStep, SeesOnlyThePast) {
  for (const int32_t past : {INT32_MIN, -3, 0, 40, 200, INT32_MAX}) {
    small_case(67, 120, {}, Tensor::of<int32_t>({}, {past})).expect_near_reference(kTolerance);
  }
  small_case(5, 20, noise({5, 20}), Tensor::of<int32_t>({}, {7})).expect_near_reference(kTolerance);
}

TEST(AttentionStep, IgnoresWhatACacheHasNotBeenGiven) {
  Tensor cache = noise({1, 50, 8});
  std::fill_n(&cache.writable()[11 * 8], 39 * 8, NAN);
  StepCase(Attention{}, {noise({1, 1, 8}, 0.3f), cache, cache, {}, Tensor::of<int32_t>({}, {10})})
      .expect_near_reference(kTolerance);
}

TEST(AttentionStep, ScoresBeyondTheRangeOfExp) {
  constexpr float kDeviation = 10;
  StepCase(Attention{}, {noise({1, 9, 8}, kDeviation), noise({1, 200, 8}, kDeviation), noise({1, 200, 4})})
      .expect_near_reference(4 * product_tolerance(8, kDeviation * kDeviation));
}

}  // namespace
}  // namespace hexport
