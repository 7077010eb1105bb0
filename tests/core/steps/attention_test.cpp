#include "core/ops/attention.h"

#include "core/steps/harness.h"
#include "core/steps/int8_attention.h"
#include "core/steps/packed_head.h"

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

TEST(AttentionStep, ATokenAloneGetsTheBitsThatItGetsAmongOthers) {
  constexpr int64_t kTokens = 2 * kBlockKeys + 5;
  for (const int64_t depth : {6, 64, 84}) {
    const Attention op{6, 0.3f};
    const Tensor queries = noise({1, kTokens, 6 * depth}), keys = noise({1, kTokens, 2 * depth});
    const Tensor values = noise(keys.shape());
    const Tensor together = StepCase(op, {queries, keys, values, {}, Tensor::of<int32_t>({}, {0})}).run();
    for (const int32_t token : {0, 17, 95, 96, 196}) {
      const Type row{DType::kF32, {1, 1, 6 * depth}};
      const auto row_of = [&](const Tensor& x) {
        return Tensor(row, x.bytes().part(token * row.bytes(), row.bytes()));
      };
      const StepCase alone(op, {row_of(queries), keys, values, {}, Tensor::of<int32_t>({}, {token})});
      EXPECT_EQ(values_of(alone.run()), values_of(row_of(together))) << depth << " " << token;
    }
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

// The codes of keys, queries, weights and values each err by about 1%.
constexpr double kInt8AttentionError = 0.025;

double int8_error(const Attention& op, const std::vector<Tensor>& inputs) {
  const StepCase step(Int8Attention{op}, inputs);
  return relative_error(step.run(), step.reference());
}

TEST(Int8AttentionStep, AtTheEdgesOfBlocks) {
  for (const int64_t keys : {int64_t{1}, kSinks, kSinks + 1, kSinks + kInt8BlockKeys, kSinks + kInt8BlockKeys + 1}) {
    EXPECT_LT(int8_error({2, 0.4f}, {noise({2, 25, 10}), noise({2, keys, 5}), noise({2, keys, 3})}),
              kInt8AttentionError)
        << keys;
  }
}

TEST(Int8AttentionStep, OfWideHeadsWhoseMeansAreLarge) {
  EXPECT_LT(int8_error({2, 0.125f}, {noise({1, 7, 128}, 1, 2), noise({1, 300, 128}, 1, 50), noise({1, 300, 160})}),
            kInt8AttentionError);
}

TEST(Int8AttentionStep, ASinkDoesNotDrownTheOtherKeys) {
  Tensor keys = noise({1, 200, 8}, 0.1f), values = noise({1, 200, 8});
  std::fill_n(&keys.writable()[77 * 8], 8, 1.0f);  // It draws e^8 times the weight of another.
  std::fill_n(&values.writable()[77 * 8], 8, 0.0f);
  EXPECT_LT(int8_error({}, {noise({1, 9, 8}, 0.1f, 1), keys, values}), kInt8AttentionError);
}

TEST(Int8AttentionStep, PassesOnWhatIsNotFinite) {
  for (size_t operand = 0; operand < 3; ++operand) {
    std::vector inputs{noise({1, 40, 8}), noise({1, 40, 8}), noise({1, 40, 8})};
    inputs[operand].writable()[0] = NAN;
    EXPECT_TRUE(std::isnan(StepCase(Int8Attention{}, inputs).run().values()[0])) << operand;
  }
}

}  // namespace
}  // namespace hexport
