#include <random>

#include "compiler/passes/simplified.h"
#include "core/ops/cast.h"
#include "core/ops/normalize.h"

namespace hexport {
namespace {

using SinkTransposes = Simplified;

TEST_F(SinkTransposes, ThroughResidualsSlicesAndQuantization) {
  const Value x = convolve(input({1, 3, 4, 5}), 6);
  Value y = add_op(Clip{0, 6}, {convolve(x, 6) + x});
  y = add_op(Dequantize{0.5f}, {add_op(Quantize{DType::kU8, 0.5f}, {y})});
  y = concat({convolve(slice(y, 1, 0, 2), 3), slice(y, 1, 2, 4)}, 1);
  y = add_op(Pad{{0, 1, 0, 2}, {0, 0, 1, 0}, 1}, {y});
  EXPECT_EQ(count_ops<Transpose>(simplified(convolve(y, 2))), 2);
}

TEST_F(SinkTransposes, ThroughSqueezeAndExcite) {
  const Value x = convolve(input({1, 3, 4, 5}), 6);
  const Value gates = product(reshape(mean(x, 2, 3), {1, 6}), constant({6, 6}));
  const Value y = convolve(x * reshape(gates, {1, 6, 1, 1}) * convolve(mean(x, 2, 3), 6), 4);
  EXPECT_EQ(count_ops<Transpose>(simplified(reshape(mean(y, 2, 3), {1, 4}))), 1);
}

TEST_F(SinkTransposes, ThroughASkipFromTheInput) {
  const Value x = input({1, 3, 4, 5}) - constant({3, 1, 1});
  EXPECT_EQ(count_ops<Transpose>(simplified(convolve(concat({x, convolve(x, 2)}, 1), 2))), 2);
}

TEST_F(SinkTransposes, BetweenImagesAndTokens) {
  Value y = transpose(reshape(convolve(input({1, 3, 4, 5}), 6), {1, 6, 20}), {0, 2, 1});
  y = reshape(transpose(add_op(Softmax{}, {y}), {0, 2, 1}), {1, 6, 4, 5});
  EXPECT_EQ(simplified_ops(convolve(y, 2)), "Transpose Conv Reshape Softmax Reshape Conv Transpose");
}

TEST_F(SinkTransposes, LeavesOneForAShuffleOfChannels) {
  const Value groups = reshape(convolve(input({1, 3, 4, 5}), 6), {1, 2, 3, 4, 5});
  const Value shuffled = reshape(transpose(groups, {0, 2, 1, 3, 4}), {1, 6, 4, 5});
  EXPECT_EQ(count_ops<Transpose>(simplified(convolve(shuffled, 2))), 3);
}

/// Graphs of ops that move and mix axes at random.
class RandomLayouts : public Simplified, public testing::WithParamInterface<unsigned> {
 protected:
  int below(int64_t limit) { return static_cast<int>(random_() % limit); }

  Dims shuffled(int rank) {
    Dims order = Dims::iota(rank);
    for (int axis = 1; axis < rank; ++axis) std::swap(order[axis], order[below(axis + 1)]);
    return order;
  }

  Shape regrouped(int64_t count) {
    Shape shape = Shape::filled(1 + below(5), 1);
    for (int64_t prime = 2; count > 1; ++prime) {
      for (; count % prime == 0; count /= prime) shape[below(shape.rank())] *= prime;
    }
    return shape;
  }

  Value step(Value x) {
    const int axis = below(x.rank());
    switch (below(10)) {
      case 0: return reshape(x, regrouped(x.type().count()));
      case 1: return x * constant(x.shape().with(below(x.rank()), 1).part(axis, x.rank()));
      case 2: return x + mean(x, axis, axis + below(x.rank() - axis));
      case 3: return concat({x, slice(x, axis, 0, 1)}, axis);
      case 4: return add_op(Softmax{}, {x});
      case 5: return linear(x, constant({2, x.shape()[-1]}));
      case 6: return x.shape()[axis] == 1 ? add_op(Broadcast{x.shape().with(axis, 2)}, {x}) : x - input(x.shape());
      default: return transpose(x, shuffled(x.rank()));
    }
  }

 private:
  std::mt19937 random_{GetParam()};
};

TEST_P(RandomLayouts, KeepTheirResults) {
  for (int chain = 0; chain < 100; ++chain) {
    Value y = input(regrouped(24));
    for (int length = 0; length < 8; ++length) y = step(y);
    graph.add_output(std::to_string(chain), y);
  }
  Graph after = graph;
  simplify(after);
  expect_same_results(graph, after, 1e-4);
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomLayouts, testing::Range(0u, 5u));

}  // namespace
}  // namespace hexport
