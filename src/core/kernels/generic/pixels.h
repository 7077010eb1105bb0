#pragma once

// Kernels that move pixels, or make one from several with a channel in each lane.

#include "core/kernels/generic/vector.h"

namespace hexport::generic {

/// In the largest pieces that fit, the last of which may overlap the one before.
template <class S, int64_t Piece = sizeof(Floats<S>)>
void copy_runs(const std::byte* from, int64_t from_stride, std::byte* to, int64_t to_stride, int64_t bytes,
               int64_t count) {
  if (bytes < Piece) {
    if constexpr (Piece > 1) copy_runs<S, Piece / 2>(from, from_stride, to, to_stride, bytes, count);
    return;
  }
  using Bytes [[gnu::vector_size(Piece)]] = uint8_t;
  const int64_t last = bytes - Piece;
  for (int64_t run = 0; run < count; ++run) {
    const auto copy = [&](int64_t at) {
      store<S>(to + run * to_stride + at, load<S, Bytes>(from + run * from_stride + at));
    };
    int64_t at = 0;
    if constexpr (Piece == sizeof(Floats<S>)) {  // Only these can be many.
      for (; at + Piece < last; at += 2 * Piece) copy(at), copy(at + Piece);
    }
    if (at < last) copy(at);
    copy(last);
  }
}

/// Likewise in pieces.
template <class S, int64_t Piece = S::kLanes == 1 ? 1 : sizeof(Floats<S>)>
void pool_bytes(const PixelsOf<std::byte>& given, std::byte* y) {
  const PixelsOf<std::byte> pixels = given;  // A copy, which the stores cannot change.
  if (pixels.channels < Piece) {
    if constexpr (Piece > 1) pool_bytes<S, Piece == 16 ? 1 : Piece / 2>(pixels, y);
    return;
  }
  using Bytes [[gnu::vector_size(Piece)]] = uint8_t;
  for (int64_t next = 0; next < pixels.channels; next += Piece) {
    const int64_t at = min<S>(next, pixels.channels - Piece);
    Bytes largest{};
    for (int64_t row = 0; row < pixels.rows; ++row) {
      const std::byte* pixel = pixels.data + row * pixels.row_stride + at;
      for (int64_t column = 0; column < pixels.columns; ++column)
        largest = max<S>(largest, load<S, Bytes>(pixel + column * pixels.column_stride));
    }
    store<S>(y + at, largest);
  }
}

template <class S, class At>
struct JoinedChannels {
  At at;
  Floats<S> total, part;
};

/// Joins each row apart, which keeps a long sum accurate, and writes `finish` of the whole.
template <class S, class Join, class Finish>
void join_pixels(const Pixels pixels, float identity, const Join& join, const Finish& finish, float* y) {
  const auto join_channels = [&](auto... c) {
    for (int64_t row = 0; row < pixels.rows; ++row) {
      const float* pixel = pixels.data + row * pixels.row_stride;
      ((c.part = splat<S>(identity)), ...);
      for (int64_t column = 0; column < pixels.columns; ++column, pixel += pixels.column_stride)
        ((c.part = join(c.at.read(pixel), c.part)), ...);
      ((c.total = join(c.part, c.total)), ...);
    }
    (c.at.write(y, finish(c.total)), ...);
  };
  for_each_four_places<S>(pixels.channels, [&](auto... at) {
    join_channels(JoinedChannels<S, decltype(at)>{at, splat<S>(identity), Floats<S>{}}...);
  });
}

template <class S>
[[gnu::flatten]] void pool_largest(const Pixels& pixels, float* y) {
  join_pixels<S>(
      pixels, -kInfinity, [](Floats<S> a, Floats<S> b) { return max<S>(a, b); }, [](Floats<S> x) { return x; }, y);
}

template <class S>
[[gnu::flatten]] void pool_sum(const Pixels& pixels, float divisor, float* y) {
  join_pixels<S>(
      pixels, 0, [](Floats<S> a, Floats<S> b) { return a + b; }, [=](Floats<S> x) { return x / divisor; }, y);
}

template <class S>
[[gnu::flatten]] void interpolate(const Pixels& corners, float down, float across, float* y) {
  const auto mix = [](Floats<S> a, Floats<S> b, float fraction) {
    return fraction == 0 ? a : S::fma(b, splat<S>(fraction), a * (1 - fraction));
  };
  for_each_place<S>(corners.channels, [=](auto at) {
    const auto along = [&](const float* row) {
      return mix(at.read(row), at.read(row + corners.column_stride), across);
    };
    at.write(y, mix(along(corners.data), along(corners.data + corners.row_stride), down));
  });
}

}  // namespace hexport::generic
