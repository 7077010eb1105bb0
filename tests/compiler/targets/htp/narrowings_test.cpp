#include "compiler/targets/htp/narrowings.h"

#include <gmock/gmock.h>

#include "common/transformer.h"
#include "compiler/targets/htp/legalize.h"
#include "compiler/targets/htp/quantize.h"
#include "core/ops/product.h"

namespace hexport::htp {
namespace {

using testing::ElementsAre;

const Narrowing& kind(std::string_view name) { return *std::ranges::find(narrowings(), name, &Narrowing::name); }

/// The products of two blocks that have 8 bits in their first operand, or only in a computed second one.
std::vector<std::string> narrow_products(const Mix& mix) {
  const Graph legal = legalize(plain_transformer(2));
  const Graph quantized = quantize_blindly(legal, mix.precisions_for(legal), *qnn::find_chip("iq-9075"));
  std::vector<std::string> names;
  for (NodeId id = 0; id < quantized.size(); ++id) {
    const Node& node = quantized[id];
    if (!node.op.is<Linear>() && !node.op.is<MatMul>()) continue;
    const auto is_narrow = [&](int operand) { return quantized[node.inputs[operand]].encoding.dtype == DType::kU8; };
    if (is_narrow(0) || is_narrow(1)) names.push_back(node.name + (is_narrow(0) ? "" : "'s second"));
  }
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

TEST(Narrowings, EachKindTakesItsOwnProductsInTheChosenLayers) {
  const auto in_last_block = [](std::string_view name) {
    return narrow_products(Mix{kW8A16}.with(kind(name), {false, true}));
  };
  EXPECT_THAT(narrow_products({kW8A16}), ElementsAre());
  EXPECT_THAT(in_last_block("keys and values"), ElementsAre("attention1's second"));
  EXPECT_THAT(in_last_block("MLPs' activations"), ElementsAre("down"));
  EXPECT_THAT(in_last_block("whole MLPs"), ElementsAre("up", "down"));
  EXPECT_THAT(in_last_block("query projections"), ElementsAre("queries"));
  EXPECT_THAT(in_last_block("key and value projections"), ElementsAre("keys", "values"));
  EXPECT_THAT(in_last_block("attention scores"), ElementsAre("attention1"));
}

TEST(Narrowings, AGraphWithOtherLayersGoesByTheMajority) {
  EXPECT_THAT(narrow_products(Mix{kW8A16}.with(kind("MLPs' activations"), {true, false, true})), ElementsAre("down"));
  EXPECT_THAT(narrow_products(Mix{kW8A16}.with(kind("MLPs' activations"), {true, false, false})), ElementsAre());
}

TEST(Narrowings, AreToldInWords) {
  const Mix mix = Mix{kW8A16}.with(kind("whole MLPs"), {true, false, true}).with(kind("keys and values"));
  EXPECT_THAT(mix.in_words(), ElementsAre("keys and values", "whole MLPs in 2 of 3 layers"));
}

}  // namespace
}  // namespace hexport::htp
