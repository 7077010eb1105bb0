#include "common/expect_failure.h"
#include "common/tensors.h"
#include "compiler/ir/build.h"
#include "compiler/ir/interpreter.h"
#include "compiler/ir/rewrite.h"
#include "core/ops/attention.h"
#include "core/ops/layout.h"
#include "core/ops/normalize.h"

namespace hexport {
namespace {

using testing::ElementsAre;
using enum Unary::Function;

TEST(Graph, PrintsItself) {
  Graph graph;
  const Value x = graph.add_input("x", {DType::kF32, {2, 3}});
  graph.set_scope("layer");
  graph.add_output("y", unary(kGelu, transpose(x, {1, 0})));
  EXPECT_EQ(to_string(graph),
            "%0: f32[2x3] = input 'x'\n"
            "%1: f32[3x2] = Transpose{order=[1,0]}(%0)  # layer\n"
            "%2: f32[3x2] = Unary{function=gelu}(%1)  # layer\n"
            "output 'y' = %2\n");
}

TEST(Graph, NamesTheNodeAndTypesThatDoNotFit) {
  Graph graph;
  graph.set_scope("head");
  const Value x = graph.add_input("x", {DType::kF32, {2, 3}}), y = graph.add_input("y", {DType::kF32, {4}});
  EXPECT_FAILURE(x + y, "Binary 'head' of f32[2x3], f32[4]: the shapes do not broadcast");
}

TEST(Attributes, FieldsBeyondTheLastWordKeepTheirDefaults) {
  const int64_t words[] = {std::bit_cast<uint32_t>(0.25f)};
  EXPECT_EQ(decode<Norm>(words)->epsilon, 0.25f);
  EXPECT_TRUE(decode<Norm>(words)->center);
}

TEST(Attributes, RefuseMalformedWords) {
  EXPECT_FALSE(decode<Transpose>(std::vector<int64_t>{3, 0, 1}));
  EXPECT_FALSE(decode<Unary>(std::vector<int64_t>{200}));
  EXPECT_FALSE(decode<Unary>(std::vector<int64_t>{0, 0}));
}

TEST(Rewrite, KeepsCountOfUsesDuringASweep) {
  Graph graph;
  const Value x = graph.add_input("x", {DType::kF32, {1}});
  const Value twice = unary(kRelu, unary(kRelu, x));
  graph.add_output("y", twice + twice);
  int uses_at_the_sum = 0;
  rewrite_once(graph, {[&](Value root) {
                 if (root.is<Binary>()) uses_at_the_sum = root.input(0).uses();
                 return is(root, kRelu) && is(root.input(0), kRelu) ? root.input(0) : Value();
               }});
  EXPECT_EQ(uses_at_the_sum, 2);
  EXPECT_EQ(graph.size(), 3);
}

TEST(Rewrite, HandlesChainsLongerThanTheStack) {
  Graph graph;
  Value x = graph.add_input("x", {DType::kF32, {1}});
  for (int i = 0; i < 100'000; ++i) x = unary(kRelu, x);
  graph.add_output("y", x);
  EXPECT_EQ(graph.pruned().size(), 100'001);
}

TEST(Encoding, RoundsToEvenAndSaturatesEachChannel) {
  const Encoding encoding{DType::kI8, {1, 0.5f}};
  const Tensor codes = encoding.quantize(Tensor::of<float>({2, 2}, {2.5f, 300, -1, -300}));
  EXPECT_THAT(values_of(codes), ElementsAre(2, 127, -2, -128));
  EXPECT_THAT(values_of(encoding.dequantize(codes)), ElementsAre(2, 127, -1, -64));
}

TEST(Attention, WithAPastSeesOnlyEarlierKeys) {
  // Equal scores, so each query gets the mean of the values that it sees.
  const Tensor queries = Tensor::filled({1, 2, 1}, 0), keys = Tensor::filled({1, 4, 1}, 0);
  const Tensor values = Tensor::of<float>({1, 4, 1}, {2, 4, 9, 100});
  EXPECT_THAT(values_of(evaluate(Attention{}, {queries, keys, values, {}, Tensor::of<int32_t>({}, {1})})),
              testing::Pointwise(testing::FloatEq(), {3.0f, 5.0f}));
}

}  // namespace
}  // namespace hexport
