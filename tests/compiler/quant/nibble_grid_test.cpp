#include "compiler/quant/nibble_grid.h"

#include "common/expect_failure.h"
#include "common/graphs.h"

namespace hexport {
namespace {

RoundedLayer in_4_bits(const Tensor& weights, int32_t block) {
  const Tensor bias = Tensor::filled({weights.shape()[0]}, 0);
  return round_to_nearest(weights, bias, fit_nibble_grid(weights, fit_grid(weights, bias, 1, DType::kI8), block));
}

double error_in_4_bits(const Tensor& weights, int32_t block) {
  const RoundedLayer layer = in_4_bits(weights, block);
  return relative_error(layer.encoding.dequantize(layer.codes), weights);
}

// Sixteen even levels leave a Gaussian an error of 10.7% at best (Max, 1960).
TEST(NibbleGrid, ClipsAChannelForTheLeastError) { EXPECT_LT(error_in_4_bits(Noise()({8, 4096}), 0), 0.112); }

TEST(NibbleGrid, GivesEachBlockAStepOfItsOwn) {
  Tensor weights = Noise()({8, 128});
  for (int64_t i = 0; i < weights.count(); ++i) weights.writable()[i] /= 1 + i / 32 % 4;
  EXPECT_LT(error_in_4_bits(weights, 32), 0.107);
  EXPECT_GT(error_in_4_bits(weights, 0), 0.13);
}

TEST(NibbleGrid, IsStoredInFourBitsAndReadBackWhole) {
  for (const auto& [block, bytes] : {std::pair(0, 512), std::pair(32, 544)}) {
    const RoundedLayer layer = in_4_bits(Noise()({8, 128}), block);
    Graph graph;
    const Value weights = graph.add_constant(layer.codes, layer.encoding);
    EXPECT_EQ(weights.node().stored.bytes().size(), bytes);
    EXPECT_EQ(weights.tensor().bytes().text(), layer.encoding.dequantize(layer.codes).bytes().text());
  }
}

TEST(NibbleGrid, RefusesToPackWiderCodes) {
  for (const int32_t block : {0, 2}) EXPECT_FAILURE(pack_nibbles(Tensor::of<int8_t>({1, 2}, {1, 9}), block), "4 bits");
}

}  // namespace
}  // namespace hexport
