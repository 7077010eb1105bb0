#include "passes/simplify.h"

#include "common/graphs.h"
#include "graph/build.h"
#include "ops/conv.h"
#include "ops/layout.h"

namespace hexport {
namespace {

class Simplify : public testing::Test {
 protected:
  Value input(const Shape& shape) { return graph.add_input("x", {DType::kF32, shape}); }
  Value constant(const Shape& shape) { return graph.add_constant(noise(shape)); }

  /// The simplified graph, once it is shown to compute the same.
  Graph simplified(Value output) {
    graph.add_output("y", output);
    Graph after = graph;
    simplify(after);
    expect_same_results(graph, after);
    return after;
  }

  Graph graph;
  Noise noise;
};

TEST_F(Simplify, FoldsScalesAndShiftsIntoWeights) {
  const Value y = constant({4}) * linear(input({3, 5}), constant({4, 5})) + constant({1, 4});
  EXPECT_EQ(count_ops<Binary>(simplified(y * constant({}))), 0);
}

TEST_F(Simplify, FoldsBatchNormIntoAConvolution) {
  const Value y = add_op(Conv{}, {input({1, 4, 4, 2}), constant({3, 2, 2, 2}), constant({3})});
  EXPECT_EQ(count_ops<Binary>(simplified(y * (constant({3}) * constant({3})) + constant({3}))), 0);
}

TEST_F(Simplify, LeavesAScaleOfEachRow) {
  EXPECT_EQ(count_ops<Binary>(simplified(linear(input({4, 5}), constant({4, 5})) * constant({4, 1}))), 1);
}

TEST_F(Simplify, LeavesALayerThatOthersRead) {
  const Value y = linear(input({3, 5}), constant({4, 5}));
  EXPECT_EQ(count_ops<Binary>(simplified(y * constant({4}) + y)), 2);
}

TEST_F(Simplify, MergesLayoutOps) {
  Value y = transpose(transpose(input({2, 3, 8}), {1, 2, 0}), {2, 0, 1});
  y = slice(slice(reshape(reshape(y, {48}), {6, 8}), 1, 2, 5), 1, 1, 3);
  const Graph after = simplified(y);
  EXPECT_EQ(count_ops<Transpose>(after), 0);
  EXPECT_EQ(count_ops<Reshape>(after), 1);
  EXPECT_EQ(count_ops<Slice>(after), 1);
}

}  // namespace
}  // namespace hexport
