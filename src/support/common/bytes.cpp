#include "support/common/bytes.h"

#include <algorithm>
#include <new>

#include "core/base/arena.h"

namespace hexport {

std::shared_ptr<std::byte> allocate_aligned(size_t size) {
  return {static_cast<std::byte*>(::operator new(size, std::align_val_t{kAlignment})),
          [](std::byte* memory) { ::operator delete(memory, std::align_val_t{kAlignment}); }};
}

Bytes Bytes::copy_of(ByteSpan span) {
  const auto memory = allocate_aligned(span.size());
  std::copy(span.begin(), span.end(), memory.get());
  return {memory, {memory.get(), span.size()}};
}

}  // namespace hexport
