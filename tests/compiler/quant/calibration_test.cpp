#include "common/graphs.h"
#include "compiler/ir/build.h"
#include "compiler/quant/fit_ranges.h"
#include "compiler/quant/gptq.h"
#include "core/ops/conv.h"
#include "core/ops/normalize.h"
#include "core/ops/product.h"

namespace hexport {
namespace {

Statistics gather(const Graph& graph, const std::vector<Tensor>& samples, ExtraStatistics wanted) {
  Reporter quiet;
  return gather_statistics(graph, {samples.size(), [&](size_t index) { return std::vector{samples[index]}; }}, {},
                           wanted, quiet);
}

TEST(Histogram, ClipsAGaussianWhereTheoryDoes) {
  Histogram histogram;
  histogram.add(Noise()({1 << 20}).values());
  // Max (1960): the best uniform quantizer of 16 levels has steps of 0.335, so it spans 2.5 deviations either way.
  const Range range = histogram.best_range({-6, 6}, 15);
  EXPECT_NEAR(range.low, -2.5, 0.15);
  EXPECT_NEAR(range.high, 2.5, 0.15);
}

TEST(FitRanges, GeluNeedsNothingFarBelowZero) {
  Graph graph;
  const Value x = graph.add_input("x", {DType::kF32, {2}});
  graph.add_output("y", unary(Unary::Function::kGelu, x));
  const Range range =
      fit_ranges(graph, gather(graph, {Tensor::of<float>({2}, {-1200, 8})}, {})).of(x.id(), DType::kU16);
  EXPECT_GT(range.low, -6);
  EXPECT_GE(range.high, 8);
}

TEST(FitRanges, AMaskDoesNotSetTheScoresRange) {
  Graph graph;
  const Value scores = graph.add_input("x", {DType::kF32, {2, 2}});
  const Value mask = graph.add_constant(Tensor::of<float>({2, 2}, {0, -INFINITY, 0, 0})), masked = scores + mask;
  graph.add_output("y", add_op(Softmax{}, {masked}));
  const FittedRanges ranges =
      fit_ranges(graph, gather(graph, {Tensor::of<float>({2, 2}, {-3, 5, 1, 2})}, {.histograms = true}));
  for (const DType dtype : {DType::kU8, DType::kU16}) {
    const Range sum = ranges.of(masked.id(), dtype);
    EXPECT_GT(sum.low, -20);
    EXPECT_LT(sum.low, -6) << "a masked score must stay far below the least visible peak";
    EXPECT_LE(ranges.of(mask.id(), dtype).low + 5, sum.low) << "the mask must silence the highest score";
    EXPECT_GT(ranges.of(mask.id(), dtype).low, -40);
  }
}

class Gptq : public testing::Test {
 protected:
  /// Inputs with a mean, whose 48 channels are mixtures of 6.
  Tensor sample() { return evaluate(Linear{}, {noise({1, side, side, 6}), mixing, offsets}); }

  /// The errors on new inputs when rounding to nearest, and by covariance.
  std::pair<double, double> errors(const Op& op, const Shape& kernel, const std::function<void(WeightGrid&)>& adjust) {
    const Tensor weights = noise(kernel), bias = noise({kernel[0]});
    Graph graph;
    const Value layer = add_op(op, {graph.add_input("x", sample().type()), graph.add_constant(weights)});
    graph.add_output("y", layer);
    std::vector<Tensor> samples(24);
    std::ranges::generate(samples, [&] { return sample(); });
    WeightGrid grid = fit_grid(weights, bias, 1, DType::kI8);
    adjust(grid);
    rounded =
        round_by_covariance(weights, bias, grid, *gather(graph, samples, {.covariances = true})[layer.id()].covariance);

    const Tensor x = sample(), expected = evaluate(op, {x, weights, bias});
    const auto error = [&](const RoundedLayer& found) {
      return relative_error(evaluate(op, {x, found.encoding.dequantize(found.codes), found.bias}), expected);
    };
    return {error(round_to_nearest(weights, bias, grid)), error(rounded)};
  }

  Noise noise;
  int64_t side = 8;
  Tensor mixing = noise({48, 6}), offsets = noise({48}, 3);
  RoundedLayer rounded;
};

TEST_F(Gptq, BeatsRoundingToNearest) {
  const auto [nearest, informed] = errors(Linear{}, {16, 48}, [](WeightGrid&) {});
  EXPECT_LT(informed, nearest / 3);
}

TEST_F(Gptq, TakesAVeryWideLayerInBlocks) {
  constexpr int64_t kDepth = 8200;  // The last block is short.
  side = 1, mixing = noise({kDepth, 6}), offsets = Tensor::filled({kDepth}, 0);
  const auto [nearest, informed] = errors(Linear{}, {16, kDepth}, [](WeightGrid&) {});
  EXPECT_LT(informed, nearest / 2);
}

TEST_F(Gptq, SeesAConvolutionsPatches) {
  const auto [nearest, informed] = errors(Conv{{{2, 1}, {1, 1}, {1, 0}, {0, 1}}}, {16, 2, 2, 48}, [](WeightGrid&) {});
  EXPECT_LT(informed, nearest / 2);
}

TEST_F(Gptq, KeepsToTheBoundOfEachGroup) {
  errors(Linear{}, {16, 48}, [](WeightGrid& grid) {
    for (int k = 0; k < 48; ++k) grid.groups.push_back(k / 4);
    grid.group_limit = 128;
  });
  const std::vector<float> codes = values_of(rounded.codes);
  for (size_t first = 0; first < codes.size(); first += 4) {
    float above = 0, below = 0;
    for (size_t k = first; k < first + 4; ++k) (codes[k] > 0 ? above : below) += std::abs(codes[k]);
    ASSERT_LE(std::max(above, below), 128);
  }
}

}  // namespace
}  // namespace hexport
