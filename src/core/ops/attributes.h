#pragma once

// An op's attributes as a row of 64-bit words, in the order of its `fields`. A list is its length and then its items.
// Fields beyond the last word keep their defaults, which is how an op gains an attribute without breaking old bundles.

#include <bit>
#include <type_traits>

#include "core/base/result.h"
#include "core/base/shape.h"

namespace hexport {

using Attributes = Span<const int64_t>;

template <class Op, class Emit>
void encode(Op op, const Emit& emit) {
  auto visit = [&]<class T>(const char*, const T& field) {
    if constexpr (std::is_same_v<T, Dims>) {
      emit(field.rank());
      for (const int64_t item : field) emit(item);
    } else if constexpr (std::is_same_v<T, float>) {
      emit(std::bit_cast<uint32_t>(field));
    } else {
      emit(static_cast<int64_t>(field));
    }
  };
  op.fields(visit);
}

template <class Op>
Result<Op> decode(Attributes words) {
  size_t next = 0;
  bool valid = true;
  const auto below = [&](int64_t limit) {
    const int64_t word = words[next++];
    valid = valid && word >= 0 && word < limit;
    return valid ? word : 0;
  };
  auto visit = [&]<class T>(const char*, T& field) {
    if (next == words.size()) return;
    if constexpr (std::is_same_v<T, Dims>) {
      const auto rank = static_cast<size_t>(below(std::min<int64_t>(kMaxRank + 1, words.size() - next)));
      field = Dims(words.subspan(next, rank));
      next += rank;
    } else if constexpr (std::is_same_v<T, float>) {
      field = std::bit_cast<float>(static_cast<uint32_t>(below(int64_t{1} << 32)));
    } else if constexpr (std::is_enum_v<T>) {
      field = static_cast<T>(below(static_cast<int64_t>(T::kCount)));
    } else if constexpr (std::is_same_v<T, bool>) {
      field = below(2) != 0;
    } else {
      static_assert(std::is_same_v<T, int64_t>);
      field = words[next++];
    }
  };
  Op op;
  op.fields(visit);
  HEXPORT_REQUIRE(valid && next == words.size(), "its attributes are malformed");
  return op;
}

}  // namespace hexport
