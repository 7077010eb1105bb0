#include "compiler/quant/deviation.h"

#include <gtest/gtest.h>

#include "common/tensors.h"
#include "compiler/ir/build.h"

namespace hexport {
namespace {

using Change = std::function<float(int64_t column, float x)>;

Tensor changed(const Tensor& tensor, const Change& change) {
  Tensor result = tensor.clone();
  for (int64_t at = 0; float& x : result.writable()) x = change(at++ % tensor.shape()[-1], x);
  return result;
}

/// The output is `width` columns of one value, or of two that are joined after the first `first_part`.
Deviation::Part worst_of(int64_t width, const Change& shape, const Change& spoil, int64_t first_part = 0) {
  Graph graph;
  const auto part = [&](int64_t columns) {
    return graph.add_input(std::to_string(graph.size()), {DType::kF32, {500, columns}});
  };
  const Value output = first_part == 0 ? part(width) : concat({part(first_part), part(width - first_part)}, 1);
  Deviation deviation(graph, output.id());
  const Tensor expected = changed(Noise()({500, width}), shape);
  deviation.observe(expected, {});
  deviation.compare(changed(expected, spoil), expected, {});
  return deviation.worst();
}

float unchanged(int64_t /*column*/, float x) { return x; }

TEST(Deviation, SeesThroughAnOffset) {
  const auto worst = worst_of(1, [](int64_t, float x) { return 1000 + x; }, [](int64_t, float x) { return x + 0.5f; });
  EXPECT_NEAR(worst.error, 0.5, 0.03);
  EXPECT_EQ(worst.name, "");
}

TEST(Deviation, SeesAScale) {
  EXPECT_NEAR(worst_of(32, unchanged, [](int64_t, float x) { return 0.7f * x; }).error, 0.3, 0.02);
}

TEST(Deviation, JudgesSmallColumnsApartFromLargeOnes) {
  const auto worst = worst_of(
      84, [](int64_t column, float x) { return column < 4 ? 300 * x : x; },
      [](int64_t column, float x) { return column < 4 ? x : 0; });
  EXPECT_NEAR(worst.error, 1, 0.01);
  EXPECT_EQ(worst.name, "entry 4 of axis 1, and 79 like it");
}

TEST(Deviation, JudgesAQuietChannelByItsKinButNotByStrangers) {
  const Change seldom_open = [](int64_t column, float x) { return column < 4 ? x : std::max(x - 2.5f, 0.0f) / 100; };
  const Change silenced = [](int64_t column, float x) { return column < 4 ? x : 0; };
  EXPECT_LT(worst_of(8, seldom_open, silenced).error, 0.01);
  EXPECT_GT(worst_of(8, seldom_open, silenced, 4).error, 0.5);
}

TEST(Deviation, TakesNanForAFailure) {
  EXPECT_EQ(worst_of(8, unchanged, [](int64_t column, float x) { return column == 3 ? NAN : x; }).error, HUGE_VAL);
}

TEST(Deviation, PassesOverWhatDoesNotCount) {
  Graph graph;
  Deviation deviation(graph, graph.add_input("y", {DType::kF32, {4}}).id());
  const Counted counted{true, true, true, false};
  const Tensor expected = Tensor::of<float>({4}, {1, 2, 3, 4});
  deviation.observe(expected, counted);
  deviation.compare(Tensor::of<float>({4}, {1, 2, 3, NAN}), expected, counted);
  EXPECT_EQ(deviation.worst().error, 0);
}

}  // namespace
}  // namespace hexport
