#pragma once

#include <cstdint>
#include <iterator>

namespace hexport {

/// The instruction sets that have kernels. Within an architecture, a later one is faster.
enum class Isa : uint8_t { kScalar, kAvx2, kAvxVnni, kAvx512Vnni, kNeon, kDotProduct, kI8mm, kCount };

constexpr const char* name_of(Isa isa) {
  constexpr const char* kNames[] = {"scalar", "avx2", "avxvnni", "avx512vnni", "neon", "dotprod", "i8mm"};
  static_assert(std::size(kNames) == static_cast<size_t>(Isa::kCount));
  return kNames[static_cast<size_t>(isa)];
}

}  // namespace hexport
