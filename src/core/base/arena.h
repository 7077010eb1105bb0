#pragma once

#include <cstdint>

#include "core/base/arithmetic.h"
#include "core/base/span.h"

namespace hexport {

/// The alignment of every tensor and blob: a cache line, and the widest vector.
inline constexpr size_t kAlignment = 64;

/// Hands out aligned pieces of a caller's memory, front to back. An arena without memory hands out null pointers and
/// only counts, so one function can both size a layout and carve it.
class Arena {
 public:
  Arena() = default;
  explicit Arena(std::byte* aligned_memory) : memory_(aligned_memory) {}

  template <class T>
  T* take(size_t count) {
    const size_t offset = used_;
    used_ += round_up(count * sizeof(T), kAlignment);
    return memory_ == nullptr ? nullptr : reinterpret_cast<T*>(memory_ + offset);
  }

  size_t used() const { return used_; }

 private:
  std::byte* memory_ = nullptr;
  size_t used_ = 0;
};

}  // namespace hexport
