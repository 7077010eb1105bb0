#include "compiler/quant/range.h"

#include <gmock/gmock.h>

#include "common/tensors.h"
#include "compiler/quant/weights.h"

namespace hexport {
namespace {

using testing::ElementsAre;

TEST(Range, HoldsZeroAndNoticesWhatIsNotFinite) {
  Range range;
  EXPECT_TRUE(range.include(std::vector<float>{1, 2, 3, 4, 7}));
  EXPECT_EQ(std::pair(range.low, range.high), std::pair(0.0f, 7.0f));
  EXPECT_FALSE(range.include(std::vector<float>{1, NAN, 3, 4}));
  EXPECT_TRUE(range.include(std::vector<float>{-INFINITY}));
  EXPECT_FALSE(range.finite());
}

TEST(Range, EncodesZeroExactly) {
  const Encoding encoding = fit_encoding({-1, 4.1f}, DType::kU8);
  EXPECT_FLOAT_EQ(encoding.scale(), 0.02f);
  EXPECT_THAT(values_of(encoding.quantize(Tensor::of<float>({3}, {-1, 0, 4.1f}))), ElementsAre(0, 50, 255));
}

TEST(Range, KeepsSymmetricCodesWithinWhatTheNpuMultiplies) {
  const Encoding encoding = fit_symmetric_encoding({-2, 1}, DType::kU16);
  EXPECT_THAT(values_of(encoding.quantize(Tensor::of<float>({2}, {-2, 0}))), ElementsAre(32768 - 32639, 32768));
}

TEST(Weights, ABiasSurvivesBesideTinyWeights) {
  const Tensor weights = Tensor::of<float>({2, 2}, {1e-9f, -1e-9f, 1, -0.5f}), bias = Tensor::of<float>({2}, {3, -2});
  const WeightGrid grid = fit_grid(weights, bias, 1e-4f, DType::kI8);
  EXPECT_LT(3 / (grid.encoding.scales[0] * 1e-4), INT32_MAX);
  EXPECT_THAT(values_of(round_to_nearest(weights, bias, grid).codes), ElementsAre(0, 0, 127, -64));
}

}  // namespace
}  // namespace hexport
