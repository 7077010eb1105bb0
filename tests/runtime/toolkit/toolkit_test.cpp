#include <random>

#include "common/expect_failure.h"
#include "core/steps/harness.h"
#include "runtime/toolkit/calibrate.h"
#include "runtime/toolkit/dense.h"
#include "runtime/toolkit/gemm.h"

namespace hexport::toolkit {
namespace {

struct Sizes {
  int64_t rows, depth, columns;
};

void expect_exact(const CodeMatrix& left, const CodeMatrix& right) {
  std::vector<int32_t> expected;
  for (int64_t row = 0; row < left.rows; ++row) {
    for (int64_t column = 0; column < right.columns; ++column) {
      int32_t& sum = expected.emplace_back();
      for (int64_t k = 0; k < left.columns; ++k) {
        sum += (left.codes[row * left.columns + k] - left.zero_point) *
               (right.codes[k * right.columns + column] - right.zero_point);
      }
    }
  }
  for (const Isa isa : supported_isas()) {
    const GuardedBytes memory(expected.size() * sizeof(int32_t), /*at_end=*/true);
    auto* const out = reinterpret_cast<int32_t*>(memory.data());
    gemm(kernels_for(isa), left, right, out);
    EXPECT_EQ(std::vector(out, out + expected.size()), expected) << name_of(isa) << " at depth " << left.columns;
  }
}

TEST(Gemm, IsExactAroundEveryBlocksEdge) {
  std::mt19937 random(1);
  const auto code = [&] { return static_cast<int8_t>(random()); };
  for (const auto [rows, depth, columns] :
       {Sizes{1, 1, 1}, {3, 0, 2}, {0, 5, 2}, {2, 5, 0}, {13, 7, 17}, {5, 512, 64}, {7, 1031, 65}, {770, 9, 3}}) {
    const GuardedBytes left(rows * depth, /*at_end=*/true), right(depth * columns, /*at_end=*/true);
    auto *const a = reinterpret_cast<int8_t*>(left.data()), *const b = reinterpret_cast<int8_t*>(right.data());
    std::generate_n(a, rows * depth, code);
    std::generate_n(b, depth * columns, code);
    expect_exact({a, rows, depth}, {b, depth, columns});
    expect_exact({a, rows, depth, code()}, {b, depth, columns, code()});
  }
}

TEST(Gemm, IsExactForTheLargestSums) {
  for (const int8_t a : {INT8_MIN, INT8_MAX}) {
    for (const int8_t b : {INT8_MIN, INT8_MAX}) {
      std::vector<int8_t> left(kMaxGemmDepth, a), right(kMaxGemmDepth, b);
      left.back() ^= 1, right.back() ^= 1;  // An odd sum, which no float of its size could hold.
      expect_exact({left.data(), 1, kMaxGemmDepth}, {right.data(), kMaxGemmDepth, 1});
      expect_exact({left.data(), 1, kMaxGemmDepth, ~a}, {right.data(), kMaxGemmDepth, 1, ~b});
    }
  }
}

TEST(Calibrate, SpansTheValuesAndZero) {
  for (const Isa isa : supported_isas()) {
    const auto fit = [&](const std::vector<float>& values, bool symmetric) {
      const ByteEncoding encoding = calibrate(kernels_for(isa), values, symmetric);
      return std::pair(encoding.scale, encoding.zero_point);
    };
    EXPECT_EQ(fit({-255, 7, 765}, false), std::pair(4.f, -64));
    EXPECT_EQ(fit({100, 510}, false), std::pair(2.f, -128));
    EXPECT_EQ(fit({-510, -100}, false), std::pair(2.f, 127));
    EXPECT_EQ(fit({-254, 3}, true), std::pair(2.f, 0));
    EXPECT_GT(fit({0}, true).first, 0);
    EXPECT_FAILURE(fit({1, NAN}, false), "NaN or infinity");
  }
}

TEST(Dense, StaysNearTheFloatLayerWithTheSameBitsEverywhere) {
  for (const auto [rows, inputs, outputs] : {Sizes{1, 100, 37}, {245, 19, 16}}) {
    const Tensor x = noise({rows, inputs}), weights = noise({outputs, inputs}), bias = noise({outputs});
    Tensor expected({DType::kF32, {rows, outputs}});
    for (int64_t i = 0; i < expected.count(); ++i) {
      double sum = bias.values()[i % outputs];
      for (int64_t k = 0; k < inputs; ++k)
        sum += x.values()[i / outputs * inputs + k] * weights.values()[i % outputs * inputs + k];
      expected.writable()[i] = static_cast<float>(std::max(sum, 0.0));
    }
    std::vector<float> first;
    for (const Isa isa : supported_isas()) {
      Tensor y(expected.type());
      Dense(kernels_for(isa), weights.view(), bias.values(), {Activation::Function::kRelu})
          .run(x.values().data(), rows, y.writable().data());
      if (first.empty()) first = values_of(y);
      EXPECT_EQ(values_of(y), first) << name_of(isa);
      EXPECT_LT(relative_error(y, expected), 0.02);  // Rounding either side to 8 bits costs about 1%.
    }
  }
}

TEST(Dense, RefusesWhatIsNotFinite) {
  const Tensor weights = Tensor::of<float>({1, 2}, {1, INFINITY});
  EXPECT_FAILURE(Dense(kernels_for(Isa::kScalar), weights.view(), {}, {}), "NaN or infinity");
}

}  // namespace
}  // namespace hexport::toolkit
