#include "compiler/targets/cpu/choose_attention.h"

#include <gtest/gtest.h>

#include "common/tensors.h"
#include "compiler/ir/build.h"
#include "core/kernels/kernels.h"
#include "core/steps/int8_attention.h"
#include "support/platform/cpu.h"

namespace hexport::cpu {
namespace {

/// Whether attention at this scale, between two sets of Gaussian tokens, becomes int8.
bool becomes_int8(int64_t tokens, float scale, bool masked = false) {
  Noise noise;
  Graph graph;
  const Type type{DType::kF32, {1, tokens, 32}};
  const Value queries = unary(Unary::Function::kTanh, graph.add_input("queries", type));
  const Value keys = unary(Unary::Function::kTanh, graph.add_input("keys", type));
  const Value mask = masked ? graph.add_constant(noise({tokens})) : Value();
  graph.add_output("y", add_op(Attention{1, scale}, {queries, keys, keys, mask}));
  const Dataset samples{1, [&](size_t) { return std::vector{noise(type.shape), noise(type.shape)}; }};
  const Graph chosen = with_int8_attention(graph, samples, {&kernels_for(best_isa())});
  return chosen[chosen.outputs()[0].node].op.is<Int8Attention>();
}

TEST(ChooseAttention, TakesInt8WhereItIsFasterAndClose) { EXPECT_TRUE(becomes_int8(200, 0.05f)); }

TEST(ChooseAttention, KeepsFloatWhereScoresAreTooLargeForTheirCodes) { EXPECT_FALSE(becomes_int8(200, 100)); }

TEST(ChooseAttention, KeepsFloatForFewTokensOrAMask) {
  EXPECT_FALSE(becomes_int8(50, 0.05f));
  EXPECT_FALSE(becomes_int8(200, 0.05f, true));
}

}  // namespace
}  // namespace hexport::cpu
