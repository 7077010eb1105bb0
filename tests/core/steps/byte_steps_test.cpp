#include <numeric>

#include "common/expect_failure.h"
#include "core/steps/harness.h"

namespace hexport {
namespace {

using Method = ByteConv::Method;
using Function = Activation::Function;

/// Either side may round a tie the other way.
constexpr double kOneCode = 1;

Tensor random_bytes(const Shape& shape) {
  static std::mt19937 random(1);
  Tensor bytes({DType::kU8, shape});
  for (uint8_t& code : bytes.writable<uint8_t>()) code = random();
  return bytes;
}

struct Layer {
  Tensor weights, factors;
};

/// Weights at `places` along the depth, with factors that bring the sums to about 128 +- 50 codes, or for an activation
/// first to about 0 +- 2.
Layer random_layer(int64_t columns, int64_t depth, int64_t groups, const std::vector<int64_t>& places, int most,
                   Activation activation) {
  std::mt19937 random(depth + columns);
  Layer layer{Tensor(packed_type(DType::kI8, columns, depth, groups)), Tensor({DType::kF32, {kFactorCount, columns}})};
  std::ranges::fill(layer.weights.writable<int8_t>(), 0);
  for (int64_t column = 0; column < columns; ++column) {
    float total = 0, squares = 1;
    for (const int64_t k : places) {
      const int code = static_cast<int>(random() % (2 * most + 1)) - most;
      layer.weights.writable<int8_t>()[packed_index(layer.weights.type(), columns / groups, column, k)] = code;
      total += static_cast<float>(code), squares += static_cast<float>(code * code);
    }
    const bool activates = activation.function != Function::kNone;
    const float scale = (activates ? 2.0f : 50.0f) / (74 * std::sqrt(squares));
    const float factors[] = {scale,
                             (activates ? 0.0f : 128.0f) - 128 * total * scale,
                             30.0f + column % 5,
                             20.0f + column % 3,
                             0.004f * (1 + column % 4),
                             total};
    for (int row = 0; row < kFactorCount; ++row) layer.factors.writable()[row * columns + column] = factors[row];
  }
  return layer;
}

Layer dense_layer(int64_t columns, int64_t depth, int64_t groups = 1, Activation activation = {}) {
  std::vector<int64_t> places(depth);
  std::iota(places.begin(), places.end(), 0);
  return random_layer(columns, depth, groups, places, kMaxGroupTotal / 4, activation);
}

Layer layer_for(const ByteConv& op, int64_t channels) {
  if (op.method == Method::kPatches)
    return dense_layer(op.columns, op.kernel.count() * channels / op.groups, op.groups, op.activation);
  std::vector<int64_t> places(op.kernel.count());
  for (int64_t tap = 0; tap < op.kernel.count(); ++tap)
    places[tap] = depthwise_place(op.kernel, tap / op.kernel[1], tap % op.kernel[1]);
  return random_layer(op.columns, depthwise_depth(op.kernel), 1, places, kMaxGroupTotal / 2, op.activation);
}

std::vector<Tensor> inputs_for(const ByteConv& op, const Shape& images) {
  const Layer layer = layer_for(op, images[3]);
  return {random_bytes(images), layer.weights, layer.factors, op.is_padded() ? random_bytes({images[3]}) : Tensor()};
}

void expect_right(const ByteConv& op, const Shape& images) {
  StepCase(op, inputs_for(op, images)).expect_near_reference(op.dtype == DType::kU8 ? kOneCode : 1e-2);
}

ByteConv depthwise(int64_t channels, const Dims& kernel, const Window& window, int64_t at_once = 14) {
  return {.method = Method::kDepthwise,
          .columns = channels,
          .kernel = kernel,
          .window = window,
          .groups = channels,
          .pixels_at_once = at_once};
}

const Window kPadded{.pads_before = {1, 1}, .pads_after = {1, 1}};
const Window kHalving{.strides = {2, 2}, .pads_before = {1, 1}, .pads_after = {1, 1}};
const Window kOdd{.strides = {1, 3}, .dilations = {3, 2}, .pads_before = {9, 0}, .pads_after = {2, 13}};

TEST(ByteConv, AgreesWithSumsWorkedOutByHand) {
  // One channel of 2x2 pixels under a 3x3 kernel of ones, padded with 10: each sum is 100 + 5 * 10.
  for (const Method method : {Method::kPatches, Method::kDepthwise}) {
    const ByteConv op{.method = method, .kernel = {3, 3}, .window = kPadded};
    Tensor weights = layer_for(op, 1).weights;
    for (int64_t tap = 0; tap < 9; ++tap) {
      const int64_t k = method == Method::kPatches ? tap : depthwise_place(op.kernel, tap / 3, tap % 3);
      weights.writable<int8_t>()[packed_index(weights.type(), 1, 0, k)] = 1;
    }
    const StepCase step(op, {Tensor::of<uint8_t>({1, 2, 2, 1}, {10, 20, 30, 40}), weights,
                             Tensor::of<float>({kFactorCount, 1}, {0.5f, 3, 0, 0, 2, 9}),
                             Tensor::of<uint8_t>({1}, {10}), Tensor::of<uint8_t>({1, 2, 2, 1}, {0, 1, 50, 200})});
    EXPECT_THAT(values_of(step.run()), testing::ElementsAre(78, 80, 178, 255));
    EXPECT_THAT(values_of(step.reference()), testing::ElementsAre(78, 80, 178, 255));
  }
}

TEST(ByteConv, PointwiseAtTheEdgesOfTiles) {
  for (const int64_t channels : {3, 8, 24, 80}) {
    for (const int64_t columns : {1, 16, 24, 75, 130})
      expect_right({.columns = columns, .pixels_at_once = 48}, {1, 5, 11, channels});
  }
}

TEST(ByteConv, Patches) {
  for (const Window& window : {Window(), kPadded, kHalving, kOdd}) {
    for (const int64_t at_once : {1, 60})
      expect_right({.columns = 20, .kernel = {3, 3}, .window = window, .pixels_at_once = at_once}, {2, 9, 8, 3});
    expect_right({.columns = 36, .kernel = {2, 3}, .window = window, .groups = 3, .pixels_at_once = 9}, {1, 9, 8, 27});
  }
}

TEST(ByteConv, Depthwise) {
  for (const int64_t channels : {1, 8, 13, 72}) {
    for (const Window& window : {Window(), kPadded, kHalving, kOdd}) {
      expect_right(depthwise(channels, {3, 3}, window), {2, 7, 19, channels});
      expect_right(depthwise(channels, {5, 2}, window, 5), {1, 8, 9, channels});
    }
  }
  expect_right(depthwise(16, {9, 7}, kPadded, 64), {1, 9, 70, 16});
}

TEST(ByteConv, EachActivationWithEachResidualAndResult) {
  for (int function = 0; function < static_cast<int>(Function::kCount); ++function) {
    for (const DType dtype : {DType::kU8, DType::kF32}) {
      for (const bool is_last : {false, true}) {
        const ByteConv op{.columns = 77,
                          .activation = {static_cast<Function>(function), -1, 3},
                          .residual_is_last = is_last,
                          .dtype = dtype,
                          .pixels_at_once = 12};
        std::vector<Tensor> inputs = inputs_for(op, {1, 3, 5, 8});
        inputs.push_back(random_bytes({1, 3, 5, 77}));
        StepCase(op, inputs).expect_near_reference(dtype == DType::kU8 ? kOneCode : 2e-2, 1e-4);
      }
    }
  }
}

TEST(ByteConv, AFirstConvolutionGivesTheBitsOfAStepOfItsOwn) {
  const ByteConv first{.columns = 40, .activation = {Function::kHardSwish}, .pixels_at_once = 24};
  for (const Window& window : {kPadded, kHalving, kOdd}) {
    const std::vector<Tensor> before = inputs_for(first, {2, 13, 10, 16});
    ByteConv op = depthwise(first.columns, {3, 3}, window);
    std::vector<Tensor> inputs = inputs_for(op, {2, 13, 10, first.columns});
    inputs[0] = StepCase(first, before).run();
    const Tensor expected = StepCase(op, inputs).run();

    op.first_activation = first.activation;
    inputs[0] = before[0];
    inputs.insert(inputs.end(), {Tensor(), before[1], before[2]});
    EXPECT_EQ(values_of(StepCase(op, inputs).run()), values_of(expected));
    StepCase(op, inputs).expect_near_reference(2 * kOneCode);
  }
}

TEST(ByteConv, TheLargestWeightsAndCodesDoNotOverflow) {
  for (const int8_t sign : {1, -1}) {
    for (const uint8_t code : {0, UINT8_MAX}) {
      ByteConv op = depthwise(16, {4, 1}, {});
      op.dtype = DType::kF32;
      std::vector<Tensor> inputs = inputs_for(op, {1, 4, 1, 16});
      std::ranges::fill(inputs[0].writable<uint8_t>(), code);
      std::ranges::fill(inputs[1].writable<int8_t>(), sign * kMaxGroupTotal / 2);
      inputs[2] = Tensor::filled({kFactorCount, 16}, 0);
      std::fill_n(&inputs[2].writable()[kScale * 16], 16, 1);
      std::fill_n(&inputs[2].writable()[kTotal * 16], 16, sign * 2 * kMaxGroupTotal);
      EXPECT_THAT(values_of(StepCase(op, inputs).run()), testing::Each(sign * 2 * kMaxGroupTotal * code));
    }
  }
}

TEST(ByteConv, RefusesWhatCouldOverflowOrReadAstray) {
  const ByteConv op = depthwise(8, {3, 3}, kPadded);
  const auto with = [&](size_t index, const Tensor& input) {
    std::vector<Tensor> inputs = inputs_for(op, {1, 5, 5, 8});
    inputs.resize(std::max(inputs.size(), index + 1));
    inputs[index] = input;
    return StepCase(op, inputs);
  };
  Tensor large = layer_for(op, 8).weights;
  large.writable<int8_t>()[0] = large.writable<int8_t>()[1] = kMaxGroupTotal / 2 + 1;
  EXPECT_FAILURE(with(byte_input::kWeights, large).infer(), "too large to multiply exactly");
  EXPECT_FAILURE(with(byte_input::kImages, random_bytes({1, 5, 5, 9})).infer(), "does not suit");
  EXPECT_FAILURE(with(byte_input::kFactors, noise({2, 8})).infer(), "the factors do not fit");
  EXPECT_FAILURE(with(byte_input::kPadding, {}).infer(), "the padding does not fit");
  EXPECT_FAILURE(with(byte_input::kAdded, random_bytes({1, 5, 4, 8})).infer(), "the residual does not fit");
}

TEST(ToBytes, EqualsItsReference) {
  for (const int64_t channels : {1, 8, 45, 130}) {
    const Tensor x = noise({2, 5, 7, channels}, 50), factors = noise({2, channels}, 2, 1);
    StepCase(ToBytes{}, {x, factors}).expect_near_reference(kOneCode);
    StepCase(ToBytes{}, {x, factors, noise({2, 1, 1, channels})}).expect_near_reference(kOneCode);
  }
}

TEST(ToBytes, ClampsWhatIsHuge) {
  for (const auto& [value, code] : {std::pair{1e30f, 255}, {INFINITY, 255}, {-1e30f, 0}, {NAN, 0}}) {
    const StepCase step(ToBytes{}, {Tensor::filled({1, 1, 1, 75}, value), Tensor::filled({2, 75}, 1)});
    EXPECT_THAT(values_of(step.run()), testing::Each(code));
  }
}

TEST(BytePool, EqualsItsReference) {
  for (const int64_t channels : {1, 9, 16, 70}) {
    for (const Window& window : {Window(), kHalving, kOdd})
      StepCase(BytePool{{3, 2}, window}, {random_bytes({2, 9, 8, channels})}).expect_near_reference(0);
  }
}

TEST(ImagesOfBytes, AreMovedAsFloatsAre) {
  const Tensor x = random_bytes({2, 3, 9, 37});
  StepCase(Transpose{{0, 2, 3, 1}}, {x}).expect_near_reference(0);
  StepCase(Concat{3}, {x, random_bytes({2, 3, 9, 0}), random_bytes({2, 3, 9, 5})}).expect_near_reference(0);
  for (const int64_t axis : {0, 2, 3}) StepCase(Slice{axis, 1, x.shape()[axis] - 1, 1}, {x}).expect_near_reference(0);
}

}  // namespace
}  // namespace hexport
