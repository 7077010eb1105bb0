#include "core/ops/attention.h"
#include "core/ops/cast.h"
#include "core/ops/elementwise.h"
#include "core/ops/fourier.h"
#include "core/ops/layout.h"
#include "core/ops/normalize.h"
#include "core/ops/product.h"
#include "core/steps/harness.h"

namespace hexport {
namespace {

// Around the widths of vectors, panels, reductions and blocks.
constexpr int64_t kWidths[] = {1, 7, 16, 31, 33, 64, 65, 130};

TEST(Steps, UnaryOfEveryFunction) {
  for (int function = 0; function < static_cast<int>(Unary::Function::kCount); ++function) {
    for (const int64_t count : {0, 1, 37, 16384 + 9}) {
      // Positive, which is within the domain of every function. The kernels' own tests cover the rest.
      const StepCase step(Unary{static_cast<Unary::Function>(function)}, {noise({count}, 0.3f, 2)});
      step.expect_near_reference(3e-7, 1e-6);
    }
  }
}

TEST(Steps, QuantizeAndDequantizeGiveTheirReferencesBits) {
  const Tensor edges =
      Tensor::of<float>({11}, {0, -0.f, 0.25f, 0.75f, -0.25f, -1.25f, 1e30f, -1e30f, INFINITY, -INFINITY, NAN});
  for (const Quantize& op :
       {Quantize{DType::kI8, 0.5f, -3}, Quantize{DType::kU8, 0.013f, 121}, Quantize{DType::kU16, 0.001f, 999}}) {
    StepCase(op, {edges}).expect_near_reference(0);
    for (const int64_t count : kWidths) {
      const StepCase quantize(op, {noise({count}, 100 * op.scale)});
      quantize.expect_near_reference(0);
      StepCase(Dequantize{op.scale, op.zero_point}, {quantize.reference()}).expect_near_reference(0);
    }
  }
}

TEST(Steps, Clip) {
  for (const Clip& op : {Clip{0, 1}, Clip{-INFINITY, 0.5f}, Clip{1, -1}})
    StepCase(op, {noise({37})}).expect_near_reference(0);
}

TEST(Steps, ConcatAlongEveryAxis) {
  const Shape shape{70, 9, 31};
  for (const int64_t axis : {0, 1, 2}) {
    StepCase(Concat{axis}, {noise(shape), noise(shape.with(axis, 0)), noise(shape.with(axis, 2))})
        .expect_near_reference(0);
  }
}

TEST(Steps, BinaryBroadcasts) {
  const std::pair<Shape, Shape> shapes[] = {{{}, {}},
                                            {{37}, {}},
                                            {{3, 37}, {37}},
                                            {{3, 37}, {3, 1}},
                                            {{5, 1}, {1, 19}},
                                            {{0, 3}, {3}},
                                            {{2, 5, 1}, {5, 1}},
                                            {{2, 3, 4, 5}, {3, 1, 1}},
                                            {{1, 9, 1}, {1, 1}},
                                            {{2, 1, 6}, {4, 6}},
                                            {{130, 131}, {131}},
                                            {{130, 131}, {130, 131}}};
  using enum Binary::Function;
  for (const Binary::Function function : {kAdd, kSubtract, kMultiply, kDivide, kMin, kMax}) {
    for (const auto& [a, b] : shapes) {
      StepCase(Binary{function}, {noise(a), noise(b)}).expect_near_reference(0);
      StepCase(Binary{function}, {noise(b), noise(a)}).expect_near_reference(0);
    }
  }
}

TEST(Steps, TransposeInEveryOrder) {
  Dims order = Dims::iota(4);
  do {
    StepCase(Transpose{order}, {noise({2, 3, 17, 9})}).expect_near_reference(0);
  } while (std::next_permutation(&order[0], &order[0] + 4));
  StepCase(Transpose{{0, 2, 3, 1}}, {noise({1, 3, 75, 77})}).expect_near_reference(0);
  StepCase(Transpose{{1, 0}}, {noise({33, 48})}).expect_near_reference(0);
  StepCase(Transpose{{1, 0}}, {noise({0, 4})}).expect_near_reference(0);
  StepCase(Transpose{{1, 0}}, {noise({5, 4}, 50).to(DType::kI8)}).expect_near_reference(0);
}

TEST(Steps, NormWithAndWithoutEachPart) {
  for (const int64_t width : kWidths) {
    const Tensor x = noise({3, width}, 2, 1), gain = noise({width}), bias = noise({width});
    StepCase(Norm{}, {x, gain, bias}).expect_near_reference(32 * kRoundoff, 8 * kRoundoff);
    StepCase(Norm{}, {x, {}, bias}).expect_near_reference(32 * kRoundoff, 8 * kRoundoff);
    StepCase(Norm{.center = false}, {x, gain}).expect_near_reference(0, 8 * kRoundoff);
  }
}

TEST(Steps, NormOfValuesFarFromZero) {
  StepCase(Norm{}, {noise({50, 384}, 1, 1000)}).expect_near_reference(4 * kRoundoff * 1000);
}

TEST(Steps, GroupNormOfEveryGrouping) {
  for (const int64_t channels : kWidths) {
    const Tensor x = noise({2, 5, 3, 2 * channels}, 2, 30), gain = noise({2 * channels}), bias = noise({2 * channels});
    for (const int64_t groups : {int64_t{1}, int64_t{2}, 2 * channels}) {
      StepCase(GroupNorm{groups}, {x, gain, bias}).expect_near_reference(256 * kRoundoff, 8 * kRoundoff);
      StepCase(GroupNorm{groups}, {x}).expect_near_reference(256 * kRoundoff);
    }
  }
}

TEST(Steps, FourierOfAnyLength) {
  for (const int64_t length : {1, 2, 7, 12, 64, 97, 400}) {
    for (const bool inverse : {false, true})
      StepCase(Fourier{inverse}, {noise({3, length, 2})}).expect_near_reference(32 * kRoundoff * std::sqrt(length));
  }
}

TEST(Steps, Softmax) {
  for (const int64_t width : kWidths) {
    Tensor x = noise({3, width}, 5, -300);
    if (width > 1) x.writable()[1] = -INFINITY;
    StepCase(Softmax{0.7f}, {x}).expect_near_reference(kRoundoff, 1e-6);
  }
}

TEST(Steps, Rope) {
  for (const int64_t depth : {2, 18, 64}) {
    StepCase(Rope{}, {noise({2, 5, 3 * depth}), noise({7, depth}), noise({7, depth})}).expect_near_reference(0);
  }
}

TEST(Steps, LinearAtTheEdgesOfTiles) {
  for (const int64_t rows : {1, 2, 3, 4, 5, 6, 13}) {
    for (const int64_t columns : kWidths) {
      const StepCase step(Linear{}, {noise({rows, 19}), noise({columns, 19}), noise({columns})});
      step.expect_near_reference(product_tolerance(19));
    }
  }
}

TEST(Steps, LinearOfUnusualShapes) {
  StepCase(Linear{}, {noise({2, 151, 5}), noise({70, 5})}).expect_near_reference(product_tolerance(5));
  StepCase(Linear{}, {noise({1000}), noise({3, 1000})}).expect_near_reference(product_tolerance(1000));
  StepCase(Linear{}, {noise({4, 0}), noise({3, 0}), noise({3})}).expect_near_reference(0);
  StepCase(Linear{}, {noise({0, 4}), noise({3, 4})}).expect_near_reference(0);
}

TEST(Steps, MatMulBroadcasts) {
  const std::pair<Shape, Shape> batches[] = {{{}, {}}, {{1, 3}, {1, 1}}, {{}, {2}}, {{2, 1}, {3}}, {{0}, {1}}};
  for (const auto& [a, b] : batches) {
    for (const int64_t columns : {1, 67}) {
      const Tensor left = noise(a + Shape{7, 21});
      StepCase(MatMul{}, {left, noise(b + Shape{21, columns})}).expect_near_reference(product_tolerance(21));
      StepCase(MatMul{true}, {left, noise(b + Shape{columns, 21})}).expect_near_reference(product_tolerance(21));
    }
  }
}

}  // namespace
}  // namespace hexport
