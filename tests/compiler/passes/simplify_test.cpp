#include "compiler/passes/simplified.h"
#include "core/ops/call.h"
#include "core/ops/cast.h"
#include "core/ops/gather.h"
#include "core/ops/normalize.h"
#include "core/ops/pool.h"

namespace hexport {
namespace {

class Simplify : public Simplified {
 protected:
  Value encoded(const Shape& shape, size_t scales) {
    Encoding encoding{DType::kI8, {}};
    for (size_t i = 1; i <= scales; ++i) encoding.scales.push_back(0.01f * i);
    return graph.add_constant(encoding.quantize(noise(shape)), encoding);
  }
};

TEST_F(Simplify, FoldsScalesAndShiftsIntoWeights) {
  const Value y = constant({4}) * linear(input({3, 5}), constant({4, 5})) + constant({1, 4});
  EXPECT_EQ(simplified_ops((y * constant({}) - constant({4})) / constant({4})), "Linear");
}

TEST_F(Simplify, FoldsBatchNormIntoAConvolution) {
  const Value y = add_op(Conv{}, {input({1, 4, 4, 2}), constant({3, 2, 2, 2}), constant({3})});
  EXPECT_EQ(simplified_ops(y * (constant({3}) * constant({3})) + constant({3})), "Conv");
}

TEST_F(Simplify, FoldsScalesAndShiftsIntoANorm) {
  EXPECT_EQ(simplified_ops((add_op(Norm{}, {input({3, 4})}) + constant({4})) * constant({4})), "Norm");
}

TEST_F(Simplify, LeavesAScaleOfEachRow) {
  EXPECT_EQ(simplified_ops(linear(input({4, 5}), constant({4, 5})) * constant({4, 1})), "Linear Binary");
}

TEST_F(Simplify, LeavesAConstantDividedByALayer) {
  EXPECT_EQ(simplified_ops(constant({4}) / linear(input({4, 5}), constant({4, 5}))), "Linear Binary");
}

TEST_F(Simplify, LeavesALayerThatOthersRead) {
  const Value y = linear(input({3, 5}), constant({4, 5}));
  EXPECT_EQ(count_ops<Binary>(simplified(y * constant({4}) + y)), 2);
}

TEST_F(Simplify, RearrangesEncodedWeightsAndFoldsNothingIntoThem) {
  const Value y = product(input({3, 5}), transpose(encoded({4, 5}, 4), {1, 0})) + constant({4});
  const Graph after = simplified(product(y * constant({4}), encoded({4, 2}, 1)));
  EXPECT_EQ(count_ops<Linear>(after), 2);
  EXPECT_EQ(count_ops<Binary>(after), 1);
  for (NodeId id = 0; id < after.size(); ++id) {
    EXPECT_TRUE(!after[id].op.is<Linear>() || after[after[id].inputs[1]].encoding);
  }
}

TEST_F(Simplify, FoldsNothingAcrossQuantization) {
  const Value codes = add_op(Quantize{DType::kU8, 0.1f, 128}, {linear(input({3, 5}), constant({4, 5}))});
  EXPECT_EQ(simplified_ops(add_op(Dequantize{0.1f, 128}, {codes}) * constant({4})),
            "Linear Quantize Dequantize Binary");
}

TEST_F(Simplify, KeepsACallOfConstants) {
  graph.add_output("y", add_op(Call{0, 16}, {constant({4})}));
  simplify(graph);
  EXPECT_EQ(count_ops<Call>(graph), 1);
}

TEST_F(Simplify, MergesLayoutOps) {
  Value y = transpose(transpose(input({2, 3, 8}), {1, 2, 0}), {2, 0, 1});
  y = slice(slice(reshape(reshape(y, {48}), {6, 8}), 1, 2, 5), 1, 1, 3);
  EXPECT_EQ(simplified_ops(add_op(Gather{1}, {y, graph.add_constant(Tensor::of<int64_t>({1}, {-1}))})),
            "Reshape Slice");
}

TEST_F(Simplify, RemovesIdentities) {
  Value y = number(1) * (add_op(Cast{}, {input({2, 3})}) + graph.add_constant(Tensor::filled({3}, 0)));
  y = add_op(Pad{{0, 0}, {0, 0}}, {add_op(Slice{1, 0, 3}, {y / number(1)})});
  EXPECT_EQ(simplified_ops(concat({constant({0, 3}), y}, 0)), "");
}

TEST_F(Simplify, GivesAPoolForMaximaOnlyPaddingThatNeverWins) {
  const auto pooled = [&](float value) {
    return add_op(Pool{.kernel = {2, 2}}, {add_op(Pad{{0, 0, 0, 0}, {0, 1, 1, 0}, value}, {input({1, 3, 3, 2})})});
  };
  EXPECT_EQ(simplified_ops(pooled(-INFINITY) + pooled(0)), "Pool Pad Pool Binary");
}

TEST_F(Simplify, KeepsWhatOnlyLooksLikeAnIdentity) {
  const Value reversed = add_op(Slice{0, 2, 3, -1}, {number(0) - input({3})});
  EXPECT_EQ(simplified_ops(reversed + graph.add_constant(Tensor::filled({2, 3}, 0))), "Binary Slice Binary");
}

TEST_F(Simplify, SharesEqualOpsOfEqualConstants) {
  const Value x = input({3});
  EXPECT_EQ(count_ops<Binary>(simplified((x + number(2)) * (x + number(2)) * (x + number(3)))), 4);
}

TEST_F(Simplify, NeverWritesOutARepeatedConstant) {
  const Shape huge{1 << 15, 1 << 15};
  graph.add_output("sum", input({64, 64}) + add_op(Broadcast{{64, 64}}, {constant({64})}));
  graph.add_output("repeated", add_op(Broadcast{huge}, {number(1)}) * number(2));
  simplify(graph);
  EXPECT_EQ(count_ops<Broadcast>(graph), 1);
  for (NodeId id = 0; id < graph.size(); ++id) EXPECT_LE(graph[id].stored.bytes().size(), 64 * sizeof(float));
}

TEST_F(Simplify, AddsPositionsToTheClassTokenAheadOfTime) {
  const Value tokens = concat({constant({1, 1, 4}), input({1, 6, 4})}, 1) + constant({1, 7, 4});
  const Value registers = constant({1, 2, 4});
  EXPECT_EQ(simplified_ops(concat({slice(tokens, 1, 0, 1), registers, slice(tokens, 1, 1, 6)}, 1)), "Binary Concat");
}

TEST_F(Simplify, FoldsZerosAroundAnImageIntoItsConvolution) {
  const Pad zeros{{0, 0, 1, 0}, {0, 0, 2, 1}}, ones{{0, 0, 1, 1}, {0, 0, 1, 1}, 1};
  const Value y = convolve(add_op(zeros, {convolve(add_op(zeros, {input({1, 2, 4, 5})}), 3)}), 2);
  EXPECT_EQ(simplified_ops(convolve(add_op(ones, {y}), 2)), "Transpose Conv Conv Pad Conv Transpose");
}

TEST_F(Simplify, SettlesALongChain) {
  Value y = input({1, 2, 2, 3});
  for (int layer = 0; layer < 300; ++layer) {
    y = unary(Unary::Function::kSigmoid, convolve(y, 2) * constant({2, 1, 1}) + constant({2, 1, 1}));
  }
  const Graph after = simplified(y);
  EXPECT_EQ(count_ops<Transpose>(after), 2);
  EXPECT_EQ(count_ops<Binary>(after), 0);
}

}  // namespace
}  // namespace hexport
