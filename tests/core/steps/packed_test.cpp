#include "core/steps/packed.h"

#include <numeric>

#include "common/expect_failure.h"
#include "core/steps/harness.h"
#include "core/steps/quantize_rows.h"

namespace hexport {
namespace {

struct Weights {
  Tensor panels, scales;
};

/// Weights whose every code is `code_at(k)`, with scales that bring the codes to about 1.
Weights int8_weights(int64_t columns, int64_t depth, int64_t groups, FunctionRef<int(int64_t)> code_at) {
  Weights weights{Tensor(packed_type(DType::kI8, columns, depth, groups)), Tensor::filled({2, columns}, 0)};
  std::ranges::fill(weights.panels.writable<int8_t>(), 0);
  for (int64_t column = 0; column < columns; ++column) {
    weights.scales.writable()[column] = 1.0f / static_cast<float>(32 + column % 3 * 32);
    for (int64_t k = 0; k < depth; ++k) {
      const int code = code_at(k);
      weights.panels.writable<int8_t>()[packed_index(weights.panels.type(), columns / groups, column, k)] = code;
      weights.scales.writable()[columns + column] += static_cast<float>(code);
    }
  }
  return weights;
}

Weights random_weights(bool int8, int64_t columns, int64_t depth, int64_t groups = 1) {
  if (!int8) return {noise(packed_type(DType::kF32, columns, depth, groups).shape)};
  std::mt19937 random(depth);
  return int8_weights(columns, depth, groups, [&](int64_t) { return static_cast<int>(random() % 65) - 32; });
}

Tensor quantized(const Tensor& x) { return StepCase(QuantizeRows{}, {x}).reference(); }

TEST(QuantizeRows, EqualsItsReference) {
  for (const int64_t depth : {0, 1, 7, 8, 33, 384}) {
    for (const Tensor& x : {noise({5, depth}), noise({5, depth}, 1, 9), noise({5, depth}, 1e37f),
                            noise({5, depth}, 1e-42f), Tensor::filled({5, depth}, 0)}) {
      StepCase(QuantizeRows{}, {x}).expect_near_reference(0);
    }
  }
}

TEST(QuantizeRows, SpansTheRowAndKeepsZeroExact) {
  const Tensor row = StepCase(QuantizeRows{}, {Tensor::of<float>({4}, {-11, 0, 100.9f, 499})}).run();
  EXPECT_THAT(values_of(row), testing::SizeIs(16));
  RowScale range{};
  std::memcpy(&range, row.bytes().data() + 8, sizeof range);
  EXPECT_FLOAT_EQ(range.scale, 2);
  EXPECT_EQ(row.values<uint8_t>()[1], range.zero);
  for (const auto& [index, value] : {std::pair{0, -11.0f}, {2, 100.9f}, {3, 499.0f}}) {
    EXPECT_NEAR((row.values<uint8_t>()[index] - range.zero) * range.scale, value, 1.001);
  }
}

TEST(QuantizeRows, DoesNotHideWhatIsNotFinite) {
  for (const Isa isa : supported_isas()) {
    for (const float bad : {NAN, INFINITY, -INFINITY}) {
      const float x[8] = {1, 2, bad, 4};
      struct {
        uint8_t codes[8];
        RowScale range;
      } row{};
      kernels_for(isa).quantize_rows(x, 1, 8, reinterpret_cast<std::byte*>(&row));
      EXPECT_TRUE(std::isnan(row.range.scale)) << name_of(isa) << " " << bad;
    }
  }
}

TEST(PackedLinear, AtTheEdgesOfTiles) {
  for (const bool int8 : {false, true}) {
    for (const int64_t rows : {1, 2, 3, 4, 5, 6, 9, 12, 13}) {
      for (const int64_t columns : {1, 16, 24, 41, 64, 72, 81}) {
        const auto [panels, scales] = random_weights(int8, columns, 21);
        const Tensor x = noise({rows, 21});
        StepCase(PackedLinear{columns}, {int8 ? quantized(x) : x, panels, scales})
            .expect_near_reference(product_tolerance(21));
      }
    }
  }
}

TEST(PackedLinear, WithEveryEpilogue) {
  for (const bool int8 : {false, true}) {
    const auto [panels, scales] = random_weights(int8, 67, 5);
    for (int index = 0; index < static_cast<int>(Activation::Function::kCount); ++index) {
      const int64_t rows = index == 0 ? 301 : 7;
      const Tensor x = noise({rows, 5});
      const StepCase step(PackedLinear{67, {static_cast<Activation::Function>(index), -1, 2}},
                          {int8 ? quantized(x) : x, panels, scales, noise({67}), noise({rows, 67}), noise({rows, 67})});
      step.expect_near_reference(product_tolerance(5, 4), product_tolerance(5));
    }
  }
}

TEST(PackedLinear, WithTheEpiloguesThatStayInRegisters) {
  using enum Activation::Function;
  for (const auto [rows, depth, columns] : {std::array{13, 5, 8}, std::array{40, 9, 88}, std::array{7, 800, 24}}) {
    for (const Activation::Function function : {kNone, kRelu, kClip}) {
      for (const Tensor& residual : {Tensor(), noise({rows, columns})}) {
        const StepCase step(
            PackedLinear{columns, {function, -1, 2}},
            {noise({rows, depth}), random_weights(false, columns, depth).panels, {}, noise({columns}), residual});
        step.expect_near_reference(product_tolerance(depth, 4));
      }
    }
  }
}

TEST(PackedLinear, FinishesADeepProductOnce) {
  for (const int64_t depth : {768, 769, 1600}) {
    const StepCase step(
        PackedLinear{67, {Activation::Function::kRelu}},
        {noise({7, depth}), random_weights(false, 67, depth).panels, {}, noise({67}), noise({7, 67}), noise({7, 67})});
    step.expect_near_reference(product_tolerance(depth, 4));
  }
}

TEST(PackedLinear, TakesAQuantizedResidualAndQuantizesItsResult) {
  for (const int64_t columns : {1, 41, 80}) {
    const auto [panels, scales] = random_weights(true, columns, 9);
    const Shape shape{53, columns};
    const std::vector<Tensor> in{quantized(noise({53, 9})), panels, scales, {}, quantized(noise(shape)), noise(shape)};
    const StepCase floats(PackedLinear{columns}, in), rows(PackedLinear{.columns = columns, .quantizes = true}, in);
    floats.expect_near_reference(product_tolerance(9, 4));
    EXPECT_EQ(values_of(rows.run()), values_of(quantized(floats.run())));
    EXPECT_EQ(values_of(rows.reference()), values_of(quantized(floats.reference())));
  }
}

TEST(PackedLinear, IsExactAtTheBoundWithTheLargestActivations) {
  using Codes = std::array<int, kInt8DepthMultiple>;
  for (const Codes& codes : {Codes{32, 32, 32, 32, 32, 32, 32, 32}, Codes{127, 1, 0, 0, 0, 0, 1, 127},
                             Codes{-128, 0, -64, 0, 0, 0, -64, 0}, Codes{127, 1, -127, -1, -127, 0, 0, 127}}) {
    const auto [panels, scales] = int8_weights(1, kMaxInt8Depth, 1, [&](int64_t k) { return codes[k % 8]; });
    const Tensor x = quantized(Tensor::filled({kMaxInt8Depth}, 255));
    const double total = std::accumulate(codes.begin(), codes.end(), 0.0) * kMaxInt8Depth / 8;
    EXPECT_EQ(StepCase(PackedLinear{1}, {x, panels, scales}).run().values()[0], 255 * total / 32);
  }
}

TEST(PackedLinear, IsExactAtTheBoundWhenSignedActivationsMatchTheWeights) {
  constexpr int64_t kRows = 11, kColumns = 21, kDepth = 2056;  // Arm takes the depth in slices of 1024.
  constexpr int kCodes[] = {127, 1, -128, 0, -128, 0, 1, 127};
  const auto [panels, scales] = int8_weights(kColumns, kDepth, 1, [&](int64_t k) { return kCodes[k % 8]; });
  Tensor x = Tensor::filled({kRows, kDepth}, 0);
  for (int64_t i = 0; i < x.count(); ++i) x.writable()[i] = kCodes[i % 8] > 0 ? 255 : 0;
  const Tensor y = StepCase(PackedLinear{kColumns}, {quantized(x), panels, scales}).run();
  constexpr int64_t kGroups = kDepth / 8;
  for (int64_t i = 0; i < y.count(); ++i) {
    EXPECT_EQ(y.values()[i], 255.0f * 256 * kGroups * scales.values()[i % kColumns]);
  }
}

TEST(PackedLinear, RefusesWeightsThatCouldOverflow) {
  const Tensor x = quantized(noise({1, 16}));
  for (const int code : {65, -65}) {
    for (const auto& [a, b] : {std::pair{0, 1}, {9, 12}, {10, 15}}) {
      const auto [panels, scales] =
          int8_weights(20, 16, 1, [=, i = a, j = b](int64_t k) { return k == i || k == j ? code : 0; });
      EXPECT_FAILURE(StepCase(PackedLinear{20}, {x, panels, scales}).infer(), "too large to multiply exactly");
    }
  }
}

TEST(PackedLinear, RefusesOperandsThatDoNotFit) {
  const Weights f32 = random_weights(false, 20, 8), int8 = random_weights(true, 20, 8);
  const Tensor x = noise({3, 8}), rows = quantized(x);
  const auto infer = [](int64_t columns, const std::vector<Tensor>& in) {
    return StepCase(PackedLinear{columns}, in).infer();
  };
  EXPECT_FAILURE(infer(33, {x, f32.panels}), "packed weights do not fit");
  EXPECT_FAILURE(infer(-1, {x, f32.panels}), "sizes are malformed");
  EXPECT_FAILURE(infer(20, {noise({3, 9}), f32.panels}), "packed weights do not fit");
  EXPECT_FAILURE(infer(20, {rows, f32.panels}), "must be rows");
  EXPECT_FAILURE(infer(20, {x, int8.panels, int8.scales}), "must be rows");
  EXPECT_FAILURE(infer(20, {noise({3, 15}).to(DType::kU8), int8.panels, int8.scales}), "must be rows");
  EXPECT_FAILURE(infer(20, {rows, int8.panels}), "scales do not fit");
  EXPECT_FAILURE(infer(20, {x, f32.panels, int8.scales}), "scales do not fit");
  EXPECT_FAILURE(infer(20, {x, f32.panels, {}, noise({19})}), "bias does not fit");
  EXPECT_FAILURE(infer(20, {x, f32.panels, {}, {}, noise({20})}), "residual or the gate");
  EXPECT_FAILURE(infer(20, {x, f32.panels, {}, {}, {}, noise({2, 20})}), "residual or the gate");
  EXPECT_FAILURE(infer(20, {x, f32.panels, {}, {}, rows}), "residual or the gate");
}

TEST(PackedConv, WithGroupsPaddingAndAnEpilogue) {
  const Window window{.strides = {1, 2}, .pads_before = {1, 1}, .pads_after = {1, 0}};
  for (const bool int8 : {false, true}) {
    for (const int64_t groups : {1, 3}) {
      const auto [panels, scales] = random_weights(int8, 21, 3 * 2 * 6 / groups, groups);
      const Shape out{2, 9, 5, 21};
      const StepCase step(PackedConv{21, {3, 2}, window, groups, {Activation::Function::kRelu}},
                          {noise({2, 9, 10, 6}), panels, scales, noise({21}), noise(out), noise(out)});
      step.expect_near_reference(product_tolerance(36, 4));
    }
  }
}

TEST(PackedConv, SharesRowsOrColumnsAmongWorkers) {
  const Window same{.pads_before = {1, 1}, .pads_after = {1, 1}};
  for (const bool int8 : {false, true}) {
    for (const auto& [side, columns] : {std::pair{3, 150}, {46, 2}}) {
      const auto [panels, scales] = random_weights(int8, columns, 9 * 9);
      StepCase(PackedConv{columns, {3, 3}, same}, {noise({1, side, side, 9}), panels, scales})
          .expect_near_reference(product_tolerance(81));
    }
  }
}

TEST(PackedConv, SpoilsOnlyTheImageThatIsNotFinite) {
  const auto [panels, scales] = random_weights(true, 1, 4 * 8);
  Tensor images = noise({2, 2, 2, 8});
  images.writable()[3] = INFINITY;
  const Tensor out = StepCase(PackedConv{1, {2, 2}}, {images, panels, scales}).run();
  EXPECT_THAT(values_of(out), testing::ElementsAre(testing::IsNan(), testing::Not(testing::IsNan())));
}

TEST(PackedConv, DepthwiseWithAnEpilogue) {
  const PackedConv op{
      19, {3, 3}, {.pads_before = {1, 1}}, 19, {Activation::Function::kClip, 0, 1}, PackedConv::Method::kDepthwise};
  const Shape out{2, 4, 9, 19};
  StepCase(op, {noise({2, 5, 10, 19}), random_weights(false, 19, 9).panels, {}, noise({19}), noise(out), noise(out)})
      .expect_near_reference(product_tolerance(9, 4));
}

TEST(PackedConv, WinogradOfOddSizesWithAnEpilogue) {
  const Window window{.pads_before = {1, 3}, .pads_after = {1, 0}};
  for (const auto& [image, columns] : {std::pair{Shape{2, 9, 10, 3}, 5}, {{1, 3, 2, 17}, 83}, {{1, 1, 1, 65}, 16}}) {
    for (const PackedConv::Method method : {PackedConv::Method::kWinograd, PackedConv::Method::kWinograd4}) {
      const PackedConv op{columns, {3, 3}, window, 1, {Activation::Function::kHardSwish}, method};
      const int terms = winograd_of(method)->terms();
      const Tensor panels = random_weights(false, terms * columns, image[3], terms).panels;
      const Shape out{image[0], image[1], image[2] + 1, columns};
      const double size = method == PackedConv::Method::kWinograd ? 8 : 400;  // Its transforms magnify random terms.
      StepCase(op, {noise(image), panels, {}, noise({columns}), noise(out), noise(out)})
          .expect_near_reference(product_tolerance(9 * image[3], size));
    }
  }
}

TEST(WidenedDepthwise, GivesTheBitsOfItsTwoSteps) {
  constexpr int64_t kChannels = 12, kWide = 43;
  const Window same{.pads_before = {1, 1}, .pads_after = {1, 1}};
  const Window odd{.strides = {2, 1}, .dilations = {2, 1}, .pads_before = {6, 0}, .pads_after = {1, 3}};
  for (const bool int8 : {false, true}) {
    for (const Window& window : {same, odd}) {
      const WidenedDepthwise op{
          {kWide, {Activation::Function::kSilu}},
          {kWide, {3, 3}, window, kWide, {Activation::Function::kRelu}, PackedConv::Method::kDepthwise}};
      const Tensor floats = noise({2, 50, 9, kChannels}), x = int8 ? quantized(floats) : floats;
      const auto [panels, scales] = random_weights(int8, kWide, kChannels);
      const Tensor bias = noise({kWide}), taps = random_weights(false, kWide, 9).panels, last_bias = noise({kWide});
      const Tensor middle = StepCase(op.first, {x, panels, scales, bias}).run();
      EXPECT_EQ(values_of(StepCase(op, {x, panels, scales, bias, taps, last_bias}).run()),
                values_of(StepCase(op.second, {middle, taps, {}, last_bias}).run()));
    }
  }
}

TEST(PackedConv, RefusesAMethodThatDoesNotSuit) {
  using enum PackedConv::Method;
  const auto infer = [](const PackedConv& op, bool int8 = false) {
    const auto [panels, scales] = random_weights(int8, 4, 9);
    return StepCase(op, {noise({1, 5, 5, 4}), panels, scales}).infer();
  };
  EXPECT_EQ(infer({4, {3, 3}, {}, 4, {}, kDepthwise}).shape, (Shape{1, 3, 3, 4}));
  EXPECT_FAILURE(infer({4, {3, 3}, {}, 4, {}, kDepthwise}, true), "does not suit");
  EXPECT_FAILURE(infer({8, {3, 3}, {}, 4, {}, kDepthwise}), "does not suit");
  EXPECT_FAILURE(infer({4, {3, 3}, {}, 2, {}, kDepthwise}), "does not suit");
  EXPECT_FAILURE(infer({4, {3, 2}, {}, 1, {}, kWinograd}), "does not suit");
  EXPECT_FAILURE(infer({4, {3, 3}, {.strides = {2, 1}}, 1, {}, kWinograd}), "does not suit");
  EXPECT_FAILURE(infer({4, {3, 3}, {}, 1, {}, kWinograd}), "packed weights do not fit");
  EXPECT_FAILURE(infer({INT64_MAX, {3, 3}, {}, 1, {}, kWinograd}), "sizes are malformed");
}

TEST(PackedConv, RefusesOperandsThatDoNotFit) {
  const auto infer = [](const PackedConv& op, const Shape& image) {
    return StepCase(op, {noise(image), random_weights(false, 4, 8).panels}).infer();
  };
  EXPECT_EQ(infer({4, {2, 2}}, {1, 3, 3, 2}).shape, (Shape{1, 2, 2, 4}));
  EXPECT_FAILURE(infer({4, {2, 2}}, {1, 3, 3, 3}), "packed weights do not fit");
  EXPECT_FAILURE(infer({4, {2, 2}}, {1, 1, 3, 2}), "larger than the padded input");
  EXPECT_FAILURE(infer({4, {4}}, {1, 3, 3, 2}), "window is malformed");
  EXPECT_FAILURE(infer({4, {2, 2}, {}, 0}, {1, 3, 3, 2}), "divide into the groups");
  EXPECT_FAILURE(infer({4, {2, 2}, {}, 3}, {1, 3, 3, 6}), "sizes are malformed");
}

}  // namespace
}  // namespace hexport
