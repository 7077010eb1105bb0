#include "compiler/targets/htp/legalize.h"

#include "common/expect_failure.h"
#include "common/graphs.h"
#include "compiler/ir/build.h"
#include "compiler/targets/htp/placement.h"
#include "core/ops/attention.h"
#include "core/ops/conv.h"
#include "core/ops/normalize.h"
#include "support/common/text.h"

namespace hexport::htp {
namespace {

/// The default, each variation alone, and each on top of all before it.
std::vector<Formulation> formulations() {
  std::vector<Formulation> all(1);
  Formulation stacked;
  for (const Variation& variation : variations()) {
    variation.apply(all.emplace_back());
    variation.apply(stacked);
    all.push_back(stacked);
  }
  return all;
}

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

  for (const Formulation& formulation : formulations()) {
    SCOPED_TRACE(join(names_of(formulation)));
    const Graph legal = legalize(graph, formulation);
    EXPECT_EQ(count_ops<Attention>(legal) + count_ops<Rope>(legal), 0);
    expect_same_results(graph, legal);
    if (tokens > 500) break;  // That case is about long rows, and slow.
  }
}

INSTANTIATE_TEST_SUITE_P(Shapes, Legalize,
                         testing::Values(Case{1, 17, 4}, Case{1, 16, 2}, Case{1, 99, 4}, Case{1, 3, 1}, Case{1, 515, 4},
                                         Case{2, 9, 4}, Case{1, 11, 4, Shape{11}}, Case{1, 11, 2, Shape{1, 4, 11, 11}},
                                         Case{2, 9, 4, Shape{2, 1, 9, 9}}, Case{3, 25, 2, Shape{3, 1, 1, 25}},
                                         Case{2, 33, 4, Shape{4, 33, 33}}));

TEST(Formulations, AreKnownAgainByTheirNames) {
  for (const Formulation& formulation : formulations())
    EXPECT_EQ(formulation_named(names_of(formulation)), formulation);
  EXPECT_FAILURE(formulation_named({"folded twice"}), "'folded twice'");
}

TEST(Formulations, TheHostCutsPatchesOfEitherLayoutAndLeavesTheRestOut) {
  for (const bool planar : {true, false}) {
    Graph graph;
    Noise noise;
    const Value x = graph.add_input("x", {DType::kF32, planar ? Shape{2, 3, 9, 14} : Shape{2, 9, 14, 3}});
    graph.add_output("y", add_op(Conv{{.strides = {2, 4}}},
                                 {planar ? transpose(x, {0, 2, 3, 1}) : x, graph.add_constant(noise({5, 2, 4, 3})),
                                  graph.add_constant(noise({5}))}));
    const Graph legal = legalize(graph, {.host_cuts_patches = true});
    expect_same_results(graph, legal);
    const std::vector<Place> places = place_nodes(legal);
    EXPECT_EQ(std::ranges::count(places, Place::kNpu), 1);
    EXPECT_EQ(count_ops<Conv>(legal) + std::ranges::count(places, Place::kFallback), 0);
  }
}

}  // namespace
}  // namespace hexport::htp
