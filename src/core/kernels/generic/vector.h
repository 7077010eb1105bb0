#pragma once

// The kernels in this folder are written once, over a type `S` that describes an instruction set:
//
//   F, I                        vectors of kLanes floats and uint32s, with the compiler's operators; kLanes divides 16
//   fma(a, b, c)                a * b + c, rounded once
//   to_float(i)                 of the lanes as signed numbers
//   load_part, store_part       the first `count` lanes, touching no other memory; the rest load as zeros
//   store_low_bytes(to, i)      each lane's lowest byte
//   store_codes(to, a, b, c, d) optional: what store_codes in quantize.h does, in fewer instructions
//   load_bytes(from)            a byte into each lane
//   dot(sum, left, right)       sum, plus in each lane the products of kDotWords words of u8 and as many of i8
//   dot_word(sum, left, right)  the same for one word, whose weights are only bounded in pairs
//   dot_with_lag, end_lag       optional: `dot` in two halves, which a tile overlaps from one row to the next
//   stack_vectors(rows, at, to) optional: what stack_vectors in depthwise_bytes.h does, in fewer instructions
//   kSignedRows                 optional: both dots take each u8 less 128, having no product of u8 and i8
//   kFloatTile, kInt8Tile       the sums that fit its registers
//
// Everything here is a template of `S`, which is private to its source file, and calls no inline function from
// elsewhere, not even std::min. The linker could otherwise give all callers a copy that has wide instructions.

#include <utility>

#include "core/kernels/kernels.h"

namespace hexport::generic {

struct TileSize {
  int rows;
  int panels;
};

template <class S>
using Floats = typename S::F;

inline constexpr float kInfinity = __builtin_inff();

/// Floats near this are one apart, so adding it rounds to an integer and leaves that in the lowest bits.
inline constexpr float kRounder = 0x1.8p23f;

/// What `S::dot` needs taken from each of a row's codes.
template <class S>
constexpr uint32_t row_offset() {
  return requires { S::kSignedRows; } ? 0x80 : 0;
}

template <class S, class T>
T min(T a, T b) {
  return a < b ? a : b;
}

template <class S, class T>
T max(T a, T b) {
  return a > b ? a : b;
}

template <class S>
Floats<S> splat(float value) {
  return value - Floats<S>{};
}

template <class S, class T = Floats<S>>
T load(const void* from) {
  T value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

template <class S, class T>
void store(void* to, T value) {
  __builtin_memcpy(to, &value, sizeof value);
}

/// A place in a row: a whole vector, or the `count` lanes that remain at its end.
template <class S, bool Whole>
struct Place {
  int64_t offset;
  int64_t count = S::kLanes;

  Floats<S> read(const float* row) const { return Whole ? load<S>(row + offset) : S::load_part(row + offset, count); }
  Floats<S> read(Operand row) const { return row.repeats ? splat<S>(*row.data) : read(row.data); }
  Floats<S> read_or_zeros(const float* row) const { return row != nullptr ? read(row) : Floats<S>{}; }
  void write(float* row, Floats<S> value) const {
    Whole ? store<S>(row + offset, value) : S::store_part(row + offset, value, count);
  }
};

template <class S, class Visit>
void for_each_place(int64_t count, const Visit& visit) {
  int64_t offset = 0;
  for (; offset + S::kLanes <= count; offset += S::kLanes) visit(Place<S, true>{offset});
  if (S::kLanes > 1 && offset < count) visit(Place<S, false>{offset, count - offset});
}

/// As for_each_place, but gives `visit` four places at once while there are so many: for work so light that a loop's
/// own instructions would count.
template <class S, class Visit>
void for_each_four_places(int64_t count, const Visit& visit) {
  using Whole = Place<S, true>;
  int64_t offset = 0;
  for (; offset + 4 * S::kLanes <= count; offset += 4 * S::kLanes)
    visit(Whole{offset}, Whole{offset + S::kLanes}, Whole{offset + 2 * S::kLanes}, Whole{offset + 3 * S::kLanes});
  for (; offset + S::kLanes <= count; offset += S::kLanes) visit(Whole{offset});
  if (S::kLanes > 1 && offset < count) visit(Place<S, false>{offset, count - offset});
}

/// The vector whose lane i is lane Pick(i) of a and b laid end to end.
template <class S, auto Pick>
Floats<S> shuffle(Floats<S> a, Floats<S> b) {
  return [&]<size_t... Lane>(std::index_sequence<Lane...>) {
    return __builtin_shufflevector(a, b, Pick(Lane)...);
  }(std::make_index_sequence<S::kLanes>());
}

/// Joins the upper half of the lanes to the lower, until one is left.
template <class S, size_t Half = S::kLanes / 2, class Join>
float fold(Floats<S> lanes, const Join& join) {
  if constexpr (Half == 0) {
    return load<S, float>(&lanes);
  } else {
    return fold<S, Half / 2>(join(lanes, shuffle<S, [](size_t lane) { return lane ^ Half; }>(lanes, lanes)), join);
  }
}

/// Folds vectors as if they were one long one.
template <class S, int Vectors, class Join>
float join_partials(Floats<S> (&partials)[Vectors], const Join& join) {
#pragma GCC unroll 4
  for (int half = Vectors / 2; half > 0; half /= 2) {
#pragma GCC unroll 4
    for (int i = 0; i < half; ++i) partials[i] = join(partials[i], partials[i + half]);
  }
  return fold<S>(partials[0], join);
}

/// Joins term(place) over a row. The partial results are as many on every instruction set, which fixes the order.
template <class S, class Term, class Join>
float reduce(int64_t count, float identity, const Term& term, const Join& join) {
  constexpr int kPartials = 32;  // Two of the widest vectors, so that one need not wait for the other.
  constexpr int kVectors = kPartials / S::kLanes;
  Floats<S> partials[kVectors];
#pragma GCC unroll 4
  for (Floats<S>& partial : partials) partial = splat<S>(identity);
  int64_t offset = 0;
  while (offset + kPartials <= count) {
#pragma GCC unroll 4
    for (Floats<S>& partial : partials) {
      partial = join(term(Place<S, true>{offset}), partial);
      offset += S::kLanes;
    }
  }
  for (Floats<S>* partial = partials; offset < count; ++partial, offset += S::kLanes) {
    if (offset + S::kLanes <= count) {
      *partial = join(term(Place<S, true>{offset}), *partial);
      continue;
    }
    const Place<S, false> place{offset, count - offset};
    Floats<S> padded = splat<S>(identity);
    S::store_part(reinterpret_cast<float*>(&padded), term(place), place.count);
    *partial = join(padded, *partial);
  }
  return join_partials<S>(partials, join);
}

template <class S, class Term>
float sum_of(int64_t count, const Term& term) {
  return reduce<S>(count, 0, term, [](Floats<S> a, Floats<S> b) { return a + b; });
}

/// The largest of `floor` and the row's values that are not NaN.
template <class S>
float largest_of(const float* row, int64_t count, float floor) {
  return reduce<S>(
      count, floor, [=](auto at) { return at.read(row); }, [](Floats<S> a, Floats<S> b) { return max<S>(a, b); });
}

}  // namespace hexport::generic
