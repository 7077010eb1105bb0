#include "compiler/quant/block_grid.h"

#include "common/expect_failure.h"
#include "common/graphs.h"

namespace hexport {
namespace {

TEST(BlockGrid, GivesEachBlockAStepOfItsOwnInFourBits) {
  Tensor weights = Noise()({8, 128});
  for (int64_t i = 0; i < weights.count(); ++i) weights.writable()[i] /= 1 + i / 32 % 4;
  const Tensor bias = Tensor::filled({8}, 0);
  const WeightGrid grid = fit_block_grid(weights, fit_grid(weights, bias, 1, DType::kI8), 32);
  const RoundedLayer layer = round_to_nearest(weights, bias, grid);
  // Sixteen even levels leave a Gaussian an error of 10.7% at best, and a step for each 32 does a little better.
  EXPECT_LT(relative_error(layer.encoding.dequantize(layer.codes), weights), 0.107);

  const BlockFactors factors = factor_blocks(layer.codes, 32);
  for (int64_t i = 0; i < weights.count(); ++i) {
    const int code = factors.codes.values<int8_t>()[i], multiplier = factors.multipliers.values<uint8_t>()[i / 32];
    ASSERT_TRUE(code >= -8 && code <= 7 && multiplier >= 1 && multiplier <= 16);
    ASSERT_EQ(code * multiplier, layer.codes.values<int8_t>()[i]);
  }
}

TEST(BlockGrid, RefusesToFactorWiderCodes) {
  EXPECT_FAILURE(factor_blocks(Tensor::of<int8_t>({1, 2}, {1, 9}), 2), "4 bits");
}

}  // namespace
}  // namespace hexport
