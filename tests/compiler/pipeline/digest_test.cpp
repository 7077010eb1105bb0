#include "compiler/pipeline/tuning/digest.h"

#include <gtest/gtest.h>

#include "common/transformer.h"

namespace hexport {
namespace {

TEST(Digest, IsTheModelWithFewerBlocks) {
  for (const int repeats : {1, 2})
    EXPECT_EQ(to_string(digest_of(plain_transformer(5), repeats)), to_string(plain_transformer(repeats).pruned()));
}

TEST(Digest, KeepsSumsOfUnrelatedValuesAndBranchesOfAnotherShape) {
  Graph graph;
  Value x = graph.add_input("x", {DType::kF32, {4, 2}});
  for (const int64_t hidden : {3, 5, 7}) {
    const Value wide = linear(x, graph.add_constant(Noise()({hidden, 2})));
    x = x + linear(wide, graph.add_constant(Noise()({2, hidden})));
    x = x + graph.add_input("y" + std::to_string(hidden), x.type());
  }
  graph.add_output("z", x);
  EXPECT_EQ(digest_of(graph, 1).size(), graph.size());
}

}  // namespace
}  // namespace hexport
