#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <vector>

#include "core/kernels/kernels.h"
#include "support/platform/cpu.h"

namespace hexport {
namespace {

using enum Activation::Function;

struct Limit {
  Activation::Function function;
  double (*exact)(double);
  double relative;
  double floor;  ///< The error is relative to this, where the result is smaller.
};

constexpr double kNearZero = 1e-28;  // With the relative limits, this lets results below 1e-35 become zero.

constexpr Limit kLimits[] = {
    {kRelu, [](double x) { return std::max(x, 0.0); }, 0, 0},
    {kExp, [](double x) { return std::exp(x); }, 4e-7, kNearZero},
    {kSigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }, 4e-7, kNearZero},
    {kSilu, [](double x) { return x / (1 + std::exp(-x)); }, 4e-7, kNearZero},
    {kTanh, [](double x) { return std::tanh(x); }, 1e-6, kNearZero},
    {kGelu, [](double x) { return x / 2 * (1 + std::erf(x / std::sqrt(2.0))); }, 3e-7, 1},
    {kHardSwish, [](double x) { return x * (std::min(std::max(x + 3, 0.0), 6.0) / 6); }, 3e-7, 1},
    {kGeluTanh, [](double x) { return x / 2 * (1 + std::tanh(std::sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))); },
     3e-7, 1},
};

/// Finite floats of every exponent, and more densely where the functions bend.
std::vector<float> samples() {
  std::vector<float> xs;
  for (uint32_t bits = 0; bits < std::bit_cast<uint32_t>(INFINITY); bits += 200'003) {
    xs.insert(xs.end(), {std::bit_cast<float>(bits), -std::bit_cast<float>(bits)});
  }
  for (int i = -20'000; i < 20'000; ++i) xs.insert(xs.end(), {i * 0.00451f, i * 0.000317f});
  return xs;
}

TEST(Math, KeepsToItsLimits) {
  const std::vector<float> xs = samples();
  std::vector<float> ys(xs.size());
  for (const Isa isa : supported_isas()) {
    for (const Limit& limit : kLimits) {
      kernels_for(isa).activate({limit.function}, xs.data(), ys.data(), std::ssize(xs));
      for (size_t i = 0; i < xs.size(); ++i) {
        const double exact = limit.exact(xs[i]);
        if (ys[i] == static_cast<float>(exact)) continue;
        ASSERT_LE(std::abs(ys[i] - exact), limit.relative * std::max(std::abs(exact), limit.floor))
            << name_of(limit.function) << "(" << xs[i] << ") on " << name_of(isa);
      }
    }
  }
}

TEST(Math, PassesNanOnAndReachesInfinity) {
  for (const Isa isa : supported_isas()) {
    for (const Limit& limit : kLimits) {
      float values[] = {NAN, INFINITY};
      kernels_for(isa).activate({limit.function}, values, values, 2);
      EXPECT_TRUE(std::isnan(values[0])) << name_of(limit.function) << " on " << name_of(isa);
      EXPECT_EQ(values[1], limit.exact(INFINITY)) << name_of(limit.function) << " on " << name_of(isa);
    }
  }
}

TEST(Kernels, AreThoseAskedFor) {
  for (const Isa isa : supported_isas()) EXPECT_EQ(kernels_for(isa).isa, isa);
}

}  // namespace
}  // namespace hexport
