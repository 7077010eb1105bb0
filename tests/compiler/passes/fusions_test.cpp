#include <cmath>
#include <numbers>

#include "compiler/passes/simplified.h"
#include "core/ops/attention.h"
#include "core/ops/normalize.h"

namespace hexport {
namespace {

using enum Unary::Function;
constexpr auto kPower = Binary::Function::kPower, kLess = Binary::Function::kLess;

class Fuse : public Simplified {
 protected:
  static constexpr int64_t kTokens = 5, kHeads = 4, kDepth = 6, kWidth = kHeads * kDepth;

  Value project(Value x, int64_t width) { return product(x, constant({kWidth, width})) + constant({width}); }

  Value heads_of(Value x, int64_t heads = kHeads) {
    return transpose(reshape(project(x, heads * kDepth), {x.shape()[0], kTokens, heads, kDepth}), {0, 2, 1, 3});
  }

  static Value scores(Value q, Value k) { return product(q, transpose(k, {0, 1, 3, 2})); }
  static Value softmax(Value x) { return add_op(Softmax{}, {x}); }
  static Value mix(Value weights, Value v) {
    return reshape(transpose(product(weights, v), {0, 2, 1, 3}), {v.shape()[0], kTokens, kWidth});
  }

  Value rotate(Value x, Value cos, Value sin) {
    return sin * concat({slice(x, 3, kDepth / 2, kDepth / 2) * number(-1), slice(x, 3, 0, kDepth / 2)}, 3) + x * cos;
  }

  Value normalize(Value x, int first, int last) {
    const Value variance = mean(binary(kPower, x - mean(x, first, last), number(2)), first, last);
    return (x - mean(x, first, last)) / unary(kSqrt, variance + number(1e-3f));
  }
};

TEST_F(Fuse, LinearBetweenReshapes) {
  const Value y = product(reshape(input({2, 3, 5}), {6, 5}), constant({5, 4})) + constant({4});
  graph.add_output("gemm", reshape(linear(reshape(input({2, 3, 5}), {6, 5}), constant({4, 5})), {2, 3, 4}));
  EXPECT_EQ(simplified_ops(reshape(y, {2, 3, 4})), "Linear Linear");
}

TEST_F(Fuse, GeluInEveryOrder) {
  constexpr auto kRoot = std::numbers::sqrt2_v<float>;
  Value x = input({9}) * input({9});
  for (int order = 0; order < 24; ++order) {
    const Value erf = unary(kErf, order % 2 ? x / number(kRoot) : number(1 / kRoot) * x);
    const Value factors[] = {x, order / 2 % 2 ? erf + number(1) : number(1) + erf, number(0.5f)};
    const Value pair = factors[order / 4 % 3] * factors[(order / 4 + 1) % 3], last = factors[(order / 4 + 2) % 3];
    x = (order < 12 ? pair * last : last * pair) + number(1);
  }
  const Graph after = simplified(x);
  EXPECT_EQ(count_ops<Unary>(after), 24);
  EXPECT_EQ(count_ops<Binary>(after), 25);
}

TEST_F(Fuse, NoGeluWithOtherNumbersOrInputs) {
  const Value x = input({9}), other = input({9});
  const auto gate = [&](Value of, float root) { return (unary(kErf, of / number(root)) + number(1)) * number(0.5f); };
  EXPECT_EQ(count_ops<Binary>(simplified(x * gate(x, 1.42f) + x * gate(other, 1.41421f))), 9);
}

TEST_F(Fuse, OtherActivations) {
  Value x = input({40}) * number(3);
  x = number(0.5f) * x * (number(1) + unary(kTanh, number(0.7978846f) * (x + number(0.044715f) * x * x * x)));
  x = x * (unary(kTanh, (binary(kPower, x, number(3)) * number(0.044715f) + x) * number(0.7978846f)) + number(1)) /
      number(2);
  x = unary(kSigmoid, x) * x;
  x = x * add_op(Clip{0, 1}, {x * number(1 / 6.f) + number(0.5f)});
  x = x * add_op(Clip{0, 6}, {x + number(3)}) / number(6);
  EXPECT_EQ(simplified_ops(x), "Binary Unary Unary Unary Unary Unary");
}

TEST_F(Fuse, LayerNormAndRmsNorm) {
  const Value x = normalize(input({2, 3, 8}), 2, 2) * constant({8}) + constant({8});
  const Value y = x * (number(1) / unary(kSqrt, number(1e-3f) + mean(x * x, 2, 2)));
  EXPECT_EQ(simplified_ops(constant({8}) * y), "Norm Norm");
}

TEST_F(Fuse, ChannelFirstLayerNorm) {
  const Value y = constant({6, 1, 1}) * normalize(convolve(input({1, 3, 4, 5}), 6), 1, 1) + constant({6, 1, 1});
  EXPECT_EQ(simplified_ops(convolve(y, 2)), "Transpose Conv Norm Conv Transpose");
}

TEST_F(Fuse, LayerNormOfSeveralAxes) {
  EXPECT_EQ(simplified_ops(normalize(input({2, 3, 4}), 1, 2)), "Reshape Norm Reshape");
}

TEST_F(Fuse, AttentionWithScalesAnywhere) {
  const Value x = input({2, kTokens, kWidth});
  const Value weights = softmax(scores(heads_of(x) * number(0.5f), number(0.7f) * heads_of(x)) / number(3));
  EXPECT_EQ(simplified_ops(mix(weights, heads_of(x))), "Linear Linear Linear Attention");
}

TEST_F(Fuse, AttentionWithMasks) {
  const Value x = input({2, kTokens, kWidth}), hidden = binary(kLess, input({2, 1, kTokens, 1}), input({kTokens}));
  const Value masked = add_op(Select{}, {hidden, number(-1e9f), scores(heads_of(x), heads_of(x))});
  const Value biased = (constant({kHeads, kTokens, kTokens}) + masked) * number(0.1f);
  const Graph after = simplified(mix(softmax(biased), heads_of(x)));
  EXPECT_EQ(count_ops<Attention>(after), 1);
  EXPECT_EQ(count_ops<Transpose>(after), 0);
}

TEST_F(Fuse, AttentionWithSharedHeads) {
  const Value x = input({1, kTokens, kWidth});
  const auto repeated = [&](Value heads) {
    const Value copies = add_op(Broadcast{{1, 2, 2, kTokens, kDepth}}, {reshape(heads, {1, 2, 1, kTokens, kDepth})});
    return reshape(copies, {1, kHeads, kTokens, kDepth});
  };
  const Value weights = softmax(scores(heads_of(x), repeated(heads_of(x, 2)) * number(0.1f)));
  EXPECT_EQ(simplified_ops(mix(weights, repeated(input({1, 2, kTokens, kDepth})))),
            "Linear Linear Transpose Reshape Attention");
}

TEST_F(Fuse, NoAttentionWhoseWeightsAreAnOutput) {
  const Value x = input({1, kTokens, kWidth}), weights = softmax(scores(heads_of(x), heads_of(x)) * number(0.1f));
  graph.add_output("weights", weights);
  EXPECT_EQ(count_ops<Attention>(simplified(mix(weights, heads_of(x)))), 0);
}

TEST_F(Fuse, FusedQkvIntoThreeLinears) {
  const Value fused = reshape(project(input({2, kTokens, kWidth}), 3 * kWidth), {2, kTokens, 3, kHeads, kDepth});
  const Value parts = transpose(fused, {2, 0, 3, 1, 4});
  const auto part = [&](int index) { return reshape(slice(parts, 0, index, 1), {2, kHeads, kTokens, kDepth}); };
  EXPECT_EQ(simplified_ops(mix(softmax(scores(part(0) * number(0.1f), part(1))), part(2))),
            "Linear Linear Linear Attention");
}

TEST_F(Fuse, RopeOnAllTokensAndAfterAPrefix) {
  const Value x = input({1, kTokens, kWidth}), k = heads_of(x);
  const Value q = rotate(heads_of(x), constant({1, 1, kTokens, kDepth}), constant({1, 1, kTokens, kDepth}));
  const Value patches = rotate(slice(k, 2, 2, 3), constant({3, kDepth}), constant({3, kDepth}));
  const Value weights = softmax(scores(q * number(0.1f), concat({slice(k, 2, 0, 2), patches}, 2)));
  EXPECT_EQ(simplified_ops(mix(weights, heads_of(x))), "Linear Rope Linear Rope Linear Attention");
}

}  // namespace
}  // namespace hexport
