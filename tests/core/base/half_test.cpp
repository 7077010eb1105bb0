#include "core/base/half.h"

#include <gtest/gtest.h>

#include <cmath>
#include <vector>

#include "core/base/convert.h"

namespace hexport {
namespace {

TEST(Half, DecodesAsTheStandardDefines) {
  for (int bits = 0; bits < 0x7C00; ++bits) {
    const int exponent = bits >> 10, fraction = bits & 0x3FF;
    const double expected = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
    ASSERT_EQ(from_half(bits), expected);
    ASSERT_EQ(from_half(bits | 0x8000), -expected);
  }
  EXPECT_EQ(from_half(0x7C00), INFINITY);
  EXPECT_TRUE(std::isnan(from_half(0x7E00)));
}

TEST(Half, RoundsToNearestWithTiesToEven) {
  for (int bits = 0; bits < 0x7BFF; ++bits) {
    const float middle = (from_half(bits) + from_half(bits + 1)) / 2;
    ASSERT_EQ(to_half(std::nextafter(middle, 0.0f)), bits);
    ASSERT_EQ(to_half(middle), bits + bits % 2);
    ASSERT_EQ(to_half(std::nextafter(middle, INFINITY)), bits + 1);
  }
  EXPECT_EQ(to_half(65519.0f), 0x7BFF);
  EXPECT_EQ(to_half(-65520.0f), 0xFC00);
  EXPECT_EQ(to_bfloat16(1 + 0x1p-8f), 0x3F80);
  EXPECT_EQ(to_bfloat16(1 + 0x3p-8f), 0x3F82);
}

TEST(Convert, TruncatesAndSaturatesFloats) {
  const float from[] = {-2.7f, 2.7f, 1e30f, NAN};
  int64_t to[4];
  convert({{DType::kF32, {4}}, reinterpret_cast<const std::byte*>(from)},
          {{DType::kI64, {4}}, reinterpret_cast<std::byte*>(to)});
  EXPECT_EQ(std::vector(to, to + 4), (std::vector<int64_t>{-2, 2, INT64_MAX, 0}));
}

TEST(Half, ConvertsTensorsAsItDoesElements) {
  std::vector<float> floats{-0.0f, 65519.0f, -65520.0f, INFINITY};
  for (uint16_t bits = 0; bits < 0x7BFF; ++bits) floats.push_back((from_half(bits) + from_half(bits + 1)) / 2);
  const Shape shape{std::ssize(floats)};  // Not whole vectors.
  std::vector<uint16_t> halves(floats.size());
  std::vector<float> back(floats.size());
  const auto bytes = [](auto& values) { return reinterpret_cast<std::byte*>(values.data()); };
  convert({{DType::kF32, shape}, bytes(floats)}, {{DType::kF16, shape}, bytes(halves)});
  convert({{DType::kF16, shape}, bytes(halves)}, {{DType::kF32, shape}, bytes(back)});
  for (size_t i = 0; i < floats.size(); ++i) {
    ASSERT_EQ(halves[i], to_half(floats[i]));
    ASSERT_EQ(back[i], from_half(halves[i]));
  }
}

TEST(Type, RefusesSizesThatWouldOverflow) {
  EXPECT_TRUE((Type{DType::kF32, {3, 0, 5}}.validate()));
  EXPECT_FALSE((Type{DType::kF32, {kMaxExtent, kMaxExtent, kMaxExtent, 0}}.validate()));
  EXPECT_FALSE((Type{DType::kF32, {-1}}.validate()));
}

}  // namespace
}  // namespace hexport
