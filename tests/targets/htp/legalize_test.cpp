#include "targets/htp/legalize.h"

#include "common/graphs.h"
#include "graph/build.h"
#include "ops/attention.h"
#include "ops/normalize.h"

namespace hexport::htp {
namespace {

struct Case {
  int64_t batch, tokens, shared_heads;
  std::optional<Shape> mask;
};

class Legalize : public testing::TestWithParam<Case> {};

TEST_P(Legalize, KeepsWhatABlockComputes) {
  constexpr int64_t kHeads = 4, kDepth = 6, kWidth = kHeads * kDepth;
  const auto& [batch, tokens, shared_heads, mask] = GetParam();
  Graph graph;
  Noise noise;
  const auto constant = [&](const Shape& shape) { return graph.add_constant(noise(shape, 0.3f)); };
  const Value x = graph.add_input("x", {DType::kF32, {batch, tokens, kWidth}});
  const Value normed = add_op(Norm{.center = false}, {x, {}, constant({kWidth})});
  const auto project = [&](int64_t heads) {
    return linear(normed, constant({heads * kDepth, kWidth}), constant({heads * kDepth}));
  };
  const Value cos = constant({tokens + 2, kDepth}), sin = constant({tokens + 2, kDepth});
  const Value queries = add_op(Rope{}, {project(kHeads), cos, sin});
  const Value keys = add_op(Rope{}, {unary(Unary::Function::kSilu, project(shared_heads)), cos, sin});
  graph.add_output("y", x + add_op(Attention{kHeads, 0.4f},
                                   {queries, keys, project(shared_heads), mask ? constant(*mask) : Value()}));

  const Graph legal = legalize(graph);
  EXPECT_EQ(count_ops<Attention>(legal) + count_ops<Rope>(legal), 0);
  expect_same_results(graph, legal);
}

INSTANTIATE_TEST_SUITE_P(Shapes, Legalize,
                         testing::Values(Case{1, 17, 4}, Case{1, 16, 2}, Case{1, 3, 1}, Case{1, 515, 4}, Case{2, 9, 4},
                                         Case{1, 11, 4, Shape{11}}, Case{1, 11, 2, Shape{1, 4, 11, 11}},
                                         Case{2, 9, 4, Shape{2, 1, 9, 9}}));

}  // namespace
}  // namespace hexport::htp
