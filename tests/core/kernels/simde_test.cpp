// x86's VNNI kernels, compiled against SIMDe so that any machine checks their logic. The scalar ones say what is right.

#include <gtest/gtest.h>

#include <cstring>

#include "common/tensors.h"
#include "core/kernels/kernels.h"

namespace hexport {

namespace simde_avx_vnni {
const Kernels& kernels();
}
namespace simde_avx512_vnni {
const Kernels& kernels();
}

namespace {

// Whole tiles and vectors of every width, and a part of each.
constexpr int64_t kRows = 13, kDepth = 88, kColumns = 91, kPaddedColumns = 96;

class UnderSimde : public testing::TestWithParam<const Kernels*> {
 protected:
  /// `compute(kernels, out)` must write the same `count` floats, or as many bytes, with both.
  template <class Compute>
  void expect_same_bits(int64_t count, const Compute& compute) {
    std::vector<float> actual(count), expected(count);
    compute(*GetParam(), actual.data());
    compute(kernels_for(Isa::kScalar), expected.data());
    EXPECT_EQ(std::memcmp(actual.data(), expected.data(), count * sizeof(float)), 0);
    EXPECT_NE(actual, std::vector<float>(count));
  }

  std::vector<float> packed_weights(const Kernels& kernels) const {
    std::vector<float> panels(kPaddedColumns * kDepth);
    kernels.pack({weights_.data(), kColumns, kDepth, kDepth, 1}, panels.data());
    return panels;
  }

  Product product_into(float* out) const {
    return {.rows = kRows,
            .columns = kColumns,
            .bias = weights_.data(),
            .residual = weights_.data(),
            .activation = {Activation::Function::kGelu},
            .out = out,
            .out_stride = kColumns};
  }

  Noise noise_;
  std::vector<float> x_ = values_of(noise_({kRows, kDepth})), weights_ = values_of(noise_({kColumns, kDepth}));
};

std::byte* as_bytes(float* floats) { return reinterpret_cast<std::byte*>(floats); }

TEST_P(UnderSimde, FloatProducts) {
  expect_same_bits(kRows * kColumns, [&](const Kernels& kernels, float* out) {
    std::vector<float> panels = packed_weights(kernels);
    Product product = product_into(out);
    product.words = kDepth;
    product.left = as_bytes(x_.data());
    product.left_stride_bytes = kDepth * kWordBytes;
    product.panels = as_bytes(panels.data());
    kernels.multiply_f32(product);
  });
}

TEST_P(UnderSimde, Int8Products) {
  expect_same_bits(kRows * kColumns, [&](const Kernels& kernels, float* out) {
    std::vector<std::byte> rows(kRows * quantized_row_bytes(kDepth)), codes(kPaddedColumns * kDepth);
    std::vector<float> scales(kPaddedColumns), totals(kPaddedColumns);
    kernels.quantize_rows(x_.data(), kRows, kDepth, rows.data());
    kernels.quantize_panels(packed_weights(kernels).data(), kPaddedColumns, kDepth,
                            {codes.data(), scales.data(), totals.data()});
    EXPECT_TRUE(are_bounded(codes.data(), codes.size()));
    Product product = product_into(out);
    product.words = kDepth / kWordBytes;
    product.left = rows.data();
    product.left_stride_bytes = quantized_row_bytes(kDepth);
    product.panels = codes.data();
    product.scales = scales.data();
    product.totals = totals.data();
    kernels.multiply_int8(product);
  });
}

TEST_P(UnderSimde, Int4Products) {
  constexpr int64_t kGroups = 2, kInt4Depth = kGroups * kInt4GroupDepth,
                    kCount = kGroups * kPaddedColumns / kPanelColumns;
  std::vector<std::byte> groups(kCount * kInt4GroupBytes);
  for (size_t i = 0; i < groups.size(); ++i)
    groups[i] = std::byte(i % kInt4GroupBytes < kInt4NibbleBytes ? i * i / 7 : 12 + i % 7);
  expect_same_bits(2 * kColumns, [&](const Kernels& kernels, float* out) {
    std::vector<std::byte> row(quantized_row_bytes(kInt4Depth)), lines(kPaddedColumns * kInt4Depth);
    kernels.quantize_rows(x_.data(), 1, kInt4Depth, row.data());
    Product product = product_into(out);
    product.rows = 1;
    product.words = kInt4Depth / kWordBytes;
    product.left = row.data();
    product.panels = groups.data();
    product.scales = product.totals = x_.data();
    kernels.multiply_int4_row(product);
    kernels.expand_int4(groups.data(), kCount, lines.data());
    product.panels = lines.data();
    product.out += kColumns;
    kernels.multiply_int8_row(product);
  });
}

TEST_P(UnderSimde, DepthwiseBytes) {
  constexpr int64_t kTaps = 3, kPixels = kRows + kTaps - 1, kPixelBytes = kColumns * kWordBytes;
  std::vector<std::byte> panels(kPaddedColumns * kTaps * kWordBytes);
  for (size_t i = 0; i < panels.size(); ++i) panels[i] = static_cast<std::byte>(i * i / 5 % 129 - 64);
  std::vector<float> factors(kFactorCount * kColumns, 1);
  std::fill_n(factors.begin(), kColumns, 0.01f);
  expect_same_bits(kRows * kColumns, [&](const Kernels& kernels, float* out) {
    const std::byte* codes = as_bytes(weights_.data());
    const std::byte* rows[] = {codes, codes + 1001, codes + 2002, codes + 3003};
    std::vector<std::byte> words(kPixels * kPixelBytes + kLineBytes);
    kernels.stack_rows(rows, kPixels * kColumns, words.data());
    const Finish finish{.factors = factors.data(), .columns = kColumns, .residual = codes, .codes = as_bytes(out)};
    kernels.sum_depthwise(
        {words.data(), 1, kTaps, 0, kPixelBytes, kPixelBytes, kRows, kColumns, panels.data(), kTaps * kLineBytes},
        {kernels.finish_sums, finish, 0, 0});
  });
}

TEST_P(UnderSimde, QuantizingAndBack) {
  expect_same_bits(kRows * kColumns, [&](const Kernels& kernels, float* out) {
    std::vector<std::byte> rows(kRows * quantized_row_bytes(kColumns));
    kernels.quantize_rows(weights_.data(), kRows, kColumns, rows.data());
    kernels.dequantize_rows(rows.data(), kRows, kColumns, out);
  });
}

TEST_P(UnderSimde, CodesSaturate) {
  expect_same_bits(kDepth, [&](const Kernels& kernels, float* out) {
    kernels.quantize(x_.data(), kDepth * kWordBytes - 1, {0.001f, 100}, as_bytes(out));
  });
}

TEST_P(UnderSimde, Softmax) {
  expect_same_bits(kColumns, [&](const Kernels& kernels, float* out) { kernels.softmax(x_.data(), 3, out, kColumns); });
}

INSTANTIATE_TEST_SUITE_P(, UnderSimde, testing::Values(&simde_avx_vnni::kernels(), &simde_avx512_vnni::kernels()),
                         [](const auto& test) { return name_of(test.param->isa); });

}  // namespace
}  // namespace hexport
