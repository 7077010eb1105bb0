#include "common/expect_failure.h"
#include "core/steps/harness.h"
#include "core/steps/int4_linear.h"
#include "core/steps/mix.h"
#include "core/steps/packed_gather.h"
#include "core/steps/quantize_rows.h"

namespace hexport {
namespace {

/// The same codes as int4 panels and as int8 ones.
struct TwinWeights {
  Tensor int4, int8, scales;

  template <class Nibble, class Multiplier>
  TwinWeights(int64_t columns, int64_t depth, Nibble nibble_at, Multiplier multiplier_at)
      : int4({DType::kU8, {ceil_div(columns, kPanelColumns), depth / kInt4GroupDepth, kInt4GroupBytes}}),
        int8(packed_type(DType::kI8, columns, depth, 1)),
        scales(Tensor::filled({2, columns}, 0)) {
    std::ranges::fill(int4.writable<uint8_t>(), 0);
    for (int64_t column = 0; column < round_up(columns, kPanelColumns); ++column) {
      for (int64_t k = 0; k < depth; ++k) {
        const int nibble = nibble_at(k), multiplier = multiplier_at(column + k / 32), code = (nibble - 8) * multiplier;
        uint8_t* group = &int4.writable<uint8_t>()[(column / 16 * depth / 32 + k / 32) * 272];
        group[k % 32 / 8 * 64 + column % 16 * 4 + k % 4] |= nibble << k % 8 / 4 * 4;
        group[256 + column % 16] = multiplier + 15;
        int8.writable<int8_t>()[(column / 16 * depth / 4 + k / 4) * 64 + column % 16 * 4 + k % 4] = code;
        if (column < columns) scales.writable()[columns + column] += static_cast<float>(code);
      }
      if (column < columns) scales.writable()[column] = 1.0f / static_cast<float>(32 + column % 3 * 32);
    }
  }
};

/// One in four nibbles takes any value, so that every multiplier keeps the bound.
TwinWeights sparse_twins(int64_t columns, int64_t depth) {
  std::mt19937 random(depth);
  return {columns, depth, [&](int64_t k) { return k % 8 == k / 8 % 8 ? random() % 16 : 8; },
          [](int64_t index) { return index * 7 % 31 - 15; }};
}

TwinWeights dense_twins(int64_t columns, int64_t depth) {
  std::mt19937 random(depth);
  return {columns, depth, [&](int64_t) { return random() % 16; }, [](int64_t index) { return index % 9 - 4; }};
}

Tensor quantized_noise(int64_t rows, int64_t depth) {
  return StepCase(QuantizeRows{}, {noise({rows, depth})}).reference();
}

TEST(Int4Linear, GivesTheBitsOfItsInt8Twin) {
  const Activation silu{Activation::Function::kSilu};
  for (const auto& [rows, columns, depth] :
       {std::array<int64_t, 3>{1, 1, 32}, {1, 40, 64}, {1, 213, 288}, {2, 17, 32}, {13, 149, 288}}) {
    for (const TwinWeights& w : {sparse_twins(columns, depth), dense_twins(columns, depth)}) {
      const Tensor x = quantized_noise(rows, depth), bias = noise({columns}), other = noise({rows, columns});
      const StepCase narrow(Int4Linear{columns, silu}, {x, w.int4, w.scales, bias, other, other});
      const StepCase wide(PackedLinear{columns, silu}, {x, w.int8, w.scales, bias, other, other});
      EXPECT_EQ(values_of(narrow.run()), values_of(wide.run())) << rows << "x" << columns << "x" << depth;
      narrow.expect_near_reference(product_tolerance(depth, 4));
    }
  }
}

TEST(Int4Linear, IsExactAtTheBound) {
  Tensor x = Tensor::filled({1, 64}, 255);
  x.writable()[0] = 0;
  const Tensor row = StepCase(QuantizeRows{}, {x}).reference();
  for (const auto& [nibble, multiplier] : {std::pair{0, 4}, {0, -4}, {15, 4}}) {
    const TwinWeights w(16, 64, [n = nibble](int64_t) { return n; }, [m = multiplier](int64_t) { return m; });
    EXPECT_EQ(StepCase(Int4Linear{16}, {row, w.int4, w.scales}).run().values()[0],
              63 * 255 * (nibble - 8) * multiplier / 32.0f);
  }
}

TEST(Int4Linear, RefusesWeightsThatCouldOverflow) {
  for (const auto& [nibble, multiplier] : {std::pair{0, 5}, {15, 5}, {8, 16}}) {
    const TwinWeights w(16, 32, [n = nibble](int64_t) { return n; }, [m = multiplier](int64_t) { return m; });
    EXPECT_FAILURE(StepCase(Int4Linear{16}, {quantized_noise(1, 32), w.int4, w.scales}).infer(), "too large");
  }
  const TwinWeights w = dense_twins(16, 32);
  EXPECT_FAILURE(StepCase(Int4Linear{16}, {quantized_noise(1, 64), w.int4, w.scales}).infer(), "do not fit");
  EXPECT_FAILURE(StepCase(Int4Linear{16}, {quantized_noise(1, 32), w.int8, w.scales}).infer(), "int4 panels");
}

TEST(Mix, IsSylvestersMatrixOnEachBlock) {
  const Tensor x = Tensor::of<float>({12}, {1, 0, 0, 0, 0, 1, 0, 0, 1, 2, 3, 4});
  EXPECT_EQ(values_of(StepCase(Mix{}, {x, Tensor::filled({12}, 2)}).run()),
            (std::vector<float>{2, 2, 2, 2, 2, -2, 2, -2, 20, -4, -8, 0}));
}

TEST(Mix, EqualsItsReference) {
  for (const int64_t depth : {1, 7, 6, 24, 48, 32, 576, 128, 512}) {
    for (const bool normalizes : {false, true}) {
      const std::vector<Tensor> inputs = {noise({5, depth}), noise({depth})};
      const StepCase plain(Mix{normalizes, 1e-5f}, inputs);
      plain.expect_near_reference(product_tolerance(mixed_block(depth), 4));
      EXPECT_EQ(values_of(StepCase(Mix{normalizes, 1e-5f, true}, inputs).run()),
                values_of(StepCase(QuantizeRows{}, {plain.run()}).reference()));
    }
  }
}

TEST(PackedGather, PicksWhatAProductWouldMultiplyBy) {
  constexpr int64_t kColumns = 37, kDepth = 32;
  const TwinWeights w = dense_twins(kColumns, kDepth);
  const Tensor floats = noise(packed_type(DType::kF32, kColumns, kDepth, 1).shape);
  const std::vector<int32_t> indices = {36, 0, 17, -1, 37};
  for (const bool int8 : {false, true}) {
    const Tensor panels = int8 ? w.int8 : floats, scales = int8 ? w.scales : Tensor();
    const Tensor picked =
        StepCase(PackedGather{kColumns, kDepth}, {Tensor::of<int32_t>({5}, indices), panels, scales}).run();
    for (int64_t k = 0; k < kDepth; ++k) {
      Tensor unit = Tensor::filled({kDepth}, 0);
      unit.writable()[k] = 1;
      if (int8) unit = StepCase(QuantizeRows{}, {unit}).reference();
      const Tensor weights = StepCase(PackedLinear{kColumns}, {unit, panels, scales}).reference();
      for (int64_t row = 0; row < 5; ++row)
        EXPECT_NEAR(picked.values()[row * kDepth + k], row < 3 ? weights.values()[indices[row]] : 0, 1e-6);
    }
  }
}

}  // namespace
}  // namespace hexport
