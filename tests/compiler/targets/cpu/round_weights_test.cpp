#include "compiler/targets/cpu/round_weights.h"

#include <gmock/gmock.h>

#include "common/tensors.h"
#include "compiler/targets/cpu/pack.h"
#include "core/kernels/layout.h"

namespace hexport::cpu {
namespace {

TEST(RoundWeights, KeepsTheBoundAndStaysWithinAStep) {
  Noise noise;
  for (const int64_t depth : {1, 5, 8, 67}) {
    for (const Tensor& weights : {noise({200, depth}), noise({200, depth}, 0.02f, -1), noise({3, depth}, 1e37f),
                                  noise({3, depth}, 1e-42f), Tensor::filled({3, depth}, 0)}) {
      const Int8Weights rounded = round_weights(weights);
      const Tensor panels = pack(rounded, 1).panels;
      EXPECT_TRUE(are_bounded(panels.bytes().data(), panels.bytes().size()));
      for (int64_t i = 0; i < weights.count(); ++i) {
        const double scale = rounded.scales.values()[i / depth];
        ASSERT_NEAR(rounded.codes.values<int8_t>()[i] * scale, weights.values()[i], scale);
      }
    }
  }
}

TEST(RoundWeights, TakesBackTheRoundingThatWentFurthest) {
  // The first group totals 128, so the scale is 1; rounding each to nearest would make it 129.
  const Tensor weights = Tensor::of<float>({1, 6}, {30.75f, 31.625f, -5, 9.25f, 32.75f, 32.875f});
  EXPECT_THAT(values_of(round_weights(weights).codes), testing::ElementsAre(31, 31, -5, 9, 33, 33));
}

}  // namespace
}  // namespace hexport::cpu
