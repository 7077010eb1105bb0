#pragma once

// Functions of each lane. All pass NaN on. Their errors, for finite inputs, are held by tests/kernels:
//
//   exp, sigmoid, silu    4e-7 of the result; what is below 1e-35 may become zero
//   tanh                  1e-6 of the result
//   gelu, gelu_tanh       3e-7 of the larger of 1 and the result
//   hard_swish            likewise

#include "core/kernels/generic/vector.h"

namespace hexport::generic {

/// first + x * (next + x * ...)
template <class S, class... Rest>
Floats<S> polynomial(Floats<S> x, float first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return splat<S>(first);
  } else {
    return S::fma(polynomial<S>(x, rest...), x, splat<S>(first));
  }
}

template <class S>
Floats<S> abs(Floats<S> x) {
  return __builtin_bit_cast(Floats<S>, __builtin_bit_cast(typename S::I, x) & INT32_MAX);
}

/// exp(x) for x from -86 to 89, as 2^n * exp(r) with |r| <= ln(2) / 2.
template <class S>
Floats<S> exp_in_range(Floats<S> x) {
  constexpr float kLog2E = 1.44269504f;
  constexpr float kLn2High = 0.693147182f, kLn2Low = -1.90465430e-9f;
  constexpr float kShift = kRounder + 126;  // The exponent of 2^(n - 1), which unlike 2^n is finite for n = 128.
  const Floats<S> shifted = S::fma(x, splat<S>(kLog2E), splat<S>(kShift));
  const Floats<S> n = shifted - kShift;
  const Floats<S> r = S::fma(n, splat<S>(-kLn2Low), S::fma(n, splat<S>(-kLn2High), x));
  // A minimax fit of 2 * exp(r), within 1e-7 of it.
  const Floats<S> twice = polynomial<S>(r, 2.0f, 1.9999994f, 0.999982954f, 0.333352744f, 0.0837962404f, 0.0165805854f);
  return twice * __builtin_bit_cast(Floats<S>, __builtin_bit_cast(typename S::I, shifted) << 23);
}

/// exp(x) for x <= 0, as a weight beside one of 1. What cannot matter there becomes zero, long before its products
/// would be subnormal, which are a hundred times slower.
template <class S>
Floats<S> exp_of_gap(Floats<S> x) {
  constexpr float kNegligible = -60;
  return x < kNegligible ? Floats<S>{} : exp_in_range<S>(x);
}

template <class S>
Floats<S> exp(Floats<S> x) {
  constexpr float kLeast = -86, kOverflows = 89;
  return x < kLeast ? Floats<S>{} : exp_in_range<S>(min<S>(splat<S>(kOverflows), x));
}

template <class S>
Floats<S> relu(Floats<S> x) {
  return max<S>(Floats<S>{}, x);
}

template <class S>
Floats<S> clip(Floats<S> x, float low, float high) {
  return min<S>(splat<S>(high), max<S>(splat<S>(low), x));
}

template <class S>
Floats<S> hard_swish(Floats<S> x) {
  return x * clip<S>(S::fma(x, splat<S>(1.0f / 6), splat<S>(0.5f)), 0, 1);
}

template <class S>
Floats<S> sigmoid(Floats<S> x) {
  return 1.0f / (1.0f + exp<S>(-x));
}

template <class S>
Floats<S> silu(Floats<S> x) {
  return x / (1.0f + exp<S>(-x));
}

/// Within 4e-4, which will do for a result of 8 bits, and in half the time: relu(x) - |x| * sigmoid(-|x|).
template <class S>
Floats<S> rough_silu(Floats<S> x) {
  constexpr float kTailEnd = 10;
  const Floats<S> a = min<S>(abs<S>(x), splat<S>(kTailEnd));
  // A minimax fit of the sigmoid's fourth root, weighted by its effect on the result.
  const Floats<S> root =
      polynomial<S>(a, 0.84205302f, -0.10665429f, -0.022101883f, 0.0073287601f, -0.00075355268f, 2.7195011e-05f);
  const Floats<S> square = root * root;
  return S::fma(-a * square, square, relu<S>(x));
}

template <class S>
Floats<S> tanh(Floats<S> x) {
  constexpr float kSeriesLimit = 0.3f;  // Below this the closed form cancels, and Taylor's series is good to 6e-8.
  const Floats<S> series = x * polynomial<S>(x * x, 1.0f, -1.0f / 3, 2.0f / 15, -17.0f / 315, 62.0f / 2835);
  return abs<S>(x) < kSeriesLimit ? series : 1.0f - 2.0f / (exp<S>(x + x) + 1.0f);
}

/// relu(x) - |x| * P(Z > |x|), for a standard normal Z.
template <class S>
Floats<S> gelu(Floats<S> x) {
  constexpr float kTailEnd = 6;  // The second term is 6e-9 here.
  const Floats<S> a = min<S>(abs<S>(x), splat<S>(kTailEnd));
  // A minimax fit of log P(Z > a), weighted by its effect on the result.
  const Floats<S> log_tail = polynomial<S>(a, -0.693147063f, -0.797892094f, -0.31823796f, -0.0365875326f,
                                           0.00520431809f, -0.000342893647f, -2.25154545e-05f, 4.24182417e-06f);
  return S::fma(-a, exp_in_range<S>(log_tail), relu<S>(x));
}

/// x / 2 * (1 + tanh(u)) is x * sigmoid(2 * u).
template <class S>
Floats<S> gelu_tanh(Floats<S> x) {
  constexpr float kLinear = -1.59576912f;  // -2 * sqrt(2 / pi)
  return x / (1.0f + exp<S>(x * polynomial<S>(x * x, kLinear, kLinear * 0.044715f)));
}

/// Calls `visit` with the activation as a function of a vector, so that the choice is made outside its loops.
template <class S, class Visit>
void with_own_function(const Activation activation, const Visit& visit) {
  using enum Activation::Function;
  switch (activation.function) {
    case kRelu: return visit([](Floats<S> x) { return relu<S>(x); });
    case kGelu: return visit([](Floats<S> x) { return gelu<S>(x); });
    case kGeluTanh: return visit([](Floats<S> x) { return gelu_tanh<S>(x); });
    case kSilu: return visit([](Floats<S> x) { return silu<S>(x); });
    case kSigmoid: return visit([](Floats<S> x) { return sigmoid<S>(x); });
    case kTanh: return visit([](Floats<S> x) { return tanh<S>(x); });
    case kExp: return visit([](Floats<S> x) { return exp<S>(x); });
    case kHardSwish: return visit([](Floats<S> x) { return hard_swish<S>(x); });
    case kClip: return visit([=](Floats<S> x) { return clip<S>(x, activation.low, activation.high); });
    default: return visit([](Floats<S> x) { return x; });
  }
}

template <class S>
struct AnyActivation {
  Activation activation;

  [[gnu::noinline]] Floats<S> operator()(Floats<S> x) const {
    with_own_function<S>(activation, [&](auto activate) { x = activate(x); });
    return x;
  }
};

/// Without vectors the choice is made for each element, as ten copies of each loop would fill a microcontroller.
template <class S, class Visit>
void with_activation(const Activation activation, const Visit& visit) {
  if constexpr (S::kLanes == 1) {
    visit(AnyActivation<S>{activation});
  } else {
    with_own_function<S>(activation, visit);
  }
}

}  // namespace hexport::generic
