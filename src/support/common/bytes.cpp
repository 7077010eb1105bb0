#include "support/common/bytes.h"

#include <algorithm>
#include <cstdlib>
#include <new>

#include "core/base/arena.h"

namespace hexport {

std::shared_ptr<std::byte> allocate_aligned(size_t size) {
  return {static_cast<std::byte*>(::operator new(size, std::align_val_t{kAlignment})),
          [](std::byte* memory) { ::operator delete(memory, std::align_val_t{kAlignment}); }};
}

std::shared_ptr<std::byte> allocate_zeroed(size_t size) {
  size_t room = size + kAlignment;
  const std::shared_ptr<void> memory(std::calloc(room, 1), std::free);
  void* start = memory.get();
  if (start == nullptr) throw std::bad_alloc();
  return {memory, static_cast<std::byte*>(std::align(kAlignment, size, start, room))};
}

Bytes Bytes::copy_of(ByteSpan span) {
  const auto memory = allocate_aligned(span.size());
  std::copy(span.begin(), span.end(), memory.get());
  return {memory, {memory.get(), span.size()}};
}

}  // namespace hexport
