#pragma once

#include <cmath>
#include <numbers>

#include "core/ops/op.h"

namespace hexport {

/// The discrete Fourier transform of each row of x [..., n, 2], which holds real and imaginary parts. The inverse is
/// not divided by n.
struct Fourier {
  static constexpr OpId kId{38};
  static constexpr const char* kName = "Fourier";
  static constexpr int kTraits = kLight;

  struct Complex {
    double real = 0, imaginary = 0;

    void add_product(Complex a, Complex b) {
      real += a.real * b.real - a.imaginary * b.imaginary;
      imaginary += a.real * b.imaginary + a.imaginary * b.real;
    }
    static Complex load(const float* pair) { return {pair[0], pair[1]}; }
    void store(float* pair) const { pair[0] = static_cast<float>(real), pair[1] = static_cast<float>(imaginary); }
  };

  bool inverse = false;

  void fields(auto& visit) { visit("inverse", inverse); }

  Result<Type> infer(Inputs in) const {
    HEXPORT_TRY(in.expect_floats(1));
    HEXPORT_REQUIRE(in[0].rank() >= 2 && in[0].shape[-1] == 2, "the input must be [..., n, 2]");
    return Type(in[0]);
  }

  /// That power of the transform's nth root of unity.
  Complex root(int64_t power, int64_t n) const {
    const double angle = (inverse ? 2 : -2) * std::numbers::pi * static_cast<double>(power) / static_cast<double>(n);
    return {std::cos(angle), std::sin(angle)};
  }

  void reference(Inputs in, MutableView out) const {
    const int64_t n = out.shape[-2];
    for (int64_t at = 0; at < out.count() / 2; ++at) {
      const int64_t bin = at % n;
      Complex sum;
      for (int64_t i = 0; i < n; ++i)
        sum.add_product(Complex::load(in[0].as<float>() + 2 * (at - bin + i)), root(bin * i % n, n));
      sum.store(out.as<float>() + 2 * at);
    }
  }
};

}  // namespace hexport
