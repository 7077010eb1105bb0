#pragma once

#include <type_traits>

#include "core/kernels/generic/math.h"
#include "core/kernels/generic/quantize.h"

namespace hexport::generic {

/// A vector of columns: what all its rows share, and one row's values on their way through the formula.
template <class S, class At>
struct SumColumns {
  At at;
  const float* sums;
  Floats<S> scale, shift, value;

  Floats<S> codes_at(const std::byte* row) const {
    if (at.count == S::kLanes) return S::to_float(S::load_bytes(row + at.offset));
    std::byte bytes[S::kLanes]{};
    __builtin_memcpy(bytes, row + at.offset, at.count);
    return S::to_float(S::load_bytes(bytes));
  }
};

/// `store_codes` may rely on values that fit 32 bits, which nothing promises of these.
template <class S, class First, class... Others>
void store_clamped(std::byte* row, const First& first, const Others&... others) {
  const auto capped = [](const auto& c) { return min<S>(splat<S>(UINT8_MAX), c.value); };
  if (first.at.count == S::kLanes) return store_codes<S>(row + first.at.offset, capped(first), capped(others)...);
  std::byte bytes[S::kLanes];
  store_codes<S>(bytes, capped(first));
  __builtin_memcpy(row + first.at.offset, bytes, first.at.count);
}

struct NoActivation {};

template <class S, class Activate>
[[gnu::flatten, gnu::noinline]] void finish_with(const Finish& finish, const Sums& sums, const Activate activate) {
  constexpr bool kActivates = !std::is_same_v<Activate, NoActivation>;
  const Finish f = finish;  // Copies, which the stores cannot change.
  const Sums s = sums;
  const auto factor = [&](auto at, Factor which) { return at.read(f.factors + which * f.columns + s.column); };
  const auto finish_rows = [&](auto... c) {
    int64_t offset = s.row * f.columns + s.column;
    const auto add_residual = [&] {
      ((c.value = S::fma(c.codes_at(f.residual + offset), factor(c.at, kResidualScale), c.value)), ...);
    };
    for (int64_t row = 0; row < s.rows; ++row, offset += f.columns) {
      ((c.value = S::fma(c.at.read(c.sums + row * s.row_stride), c.scale, c.shift)), ...);
      if (f.residual != nullptr && !(kActivates && f.residual_is_last)) add_residual();
      if constexpr (kActivates) {
        ((c.value = S::fma(activate(c.value), factor(c.at, kGain), factor(c.at, kOffset))), ...);
        if (f.residual != nullptr && f.residual_is_last) add_residual();
      }
      if (f.codes != nullptr) {
        store_clamped<S>(f.codes + offset, c...);
      } else {
        (c.at.write(f.floats + offset, c.value), ...);
      }
    }
  };
  const auto columns_at = [&]<class At>(At at) {
    const float* panel = s.data + static_cast<size_t>(at.offset) / kPanelColumns * (s.panel_stride - kPanelColumns);
    return SumColumns<S, At>{at, panel, factor(at, kScale), factor(at, kShift), Floats<S>{}};
  };
  if constexpr (S::kLanes == 1) {
    for_each_place<S>(s.columns, [&](auto at) { finish_rows(columns_at(at)); });
  } else {
    for_each_four_places<S>(s.columns, [&](auto... at) { finish_rows(columns_at(at)...); });
  }
}

/// Only the activations that are usual in convolutional networks have loops of their own.
template <class S>
void finish_sums(const Finish& finish, const Sums& sums) {
  using enum Activation::Function;
  const Activation activation = finish.activation;
  const auto with = [&](auto activate) { finish_with<S>(finish, sums, activate); };
  if (activation.function == kNone) return with(NoActivation{});
  if (activation.function == kSilu) return with([](Floats<S> x) { return rough_silu<S>(x); });
  if constexpr (S::kLanes > 1) {
    if (activation.function == kHardSwish) return with([](Floats<S> x) { return hard_swish<S>(x); });
    if (activation.function == kClip)
      return with([=](Floats<S> x) { return clip<S>(x, activation.low, activation.high); });
  }
  with(AnyActivation<S>{activation});
}

}  // namespace hexport::generic
