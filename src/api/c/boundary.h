#pragma once

// What every C function does at its edge: it checks its arguments, and turns exceptions into statuses.

#include <hexport/hexport.h>

#include "core/base/function_ref.h"
#include "core/base/view.h"
#include "support/common/failure.h"

namespace hexport::capi {

class ShortBuffer : public Failure {
 public:
  using Failure::Failure;
};

/// Does a call's work. If that throws, the message becomes this thread's last error.
HexportStatus guarded(FunctionRef<void()> work) noexcept;

template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
  throw UsageError(fmt::format(format, std::forward<Args>(args)...));
}

/// `name` is the argument's, in the header.
template <class T>
T* required(T* pointer, std::string_view name) {
  if (pointer == nullptr) refuse("the argument '{}' is NULL", name);
  return pointer;
}

int64_t within(uint64_t value, uint64_t least, uint64_t most, std::string_view name);

/// Fails unless a buffer, whose size is in these units, has what is needed.
void require_room(size_t size, size_t needed, std::string_view unit, std::string_view name);

/// Fails unless a buffer has just the bytes of a tensor. One with more most likely holds another type or shape.
void require_just(size_t bytes, const Type& type, std::string_view name);

/// Rows times columns. Fails beyond the limits of a tensor.
size_t count_of(size_t rows, size_t columns, std::string_view name);

/// An array, which may be null if it is empty.
template <class T>
Span<T> array(T* first, size_t rows, size_t columns, std::string_view name) {
  const size_t count = count_of(rows, columns, name);
  return {count == 0 ? first : required(first, name), count};
}

void copy_sized(const void* from, Span<std::byte> to, std::string_view name);

/// A caller's struct, which may be null, or of an older or a newer header than ours.
template <class Struct>
Struct read_sized(const Struct* given, std::string_view name) {
  Struct own{};
  if (given != nullptr) copy_sized(given, std::as_writable_bytes(std::span(&own, 1)), name);
  return own;
}

/// The whole of a call that makes a handle from what `make` returns.
template <class Handle>
HexportStatus create(Handle** handle, std::string_view name, const auto& make) {
  return guarded([&] {
    *required(handle, name) = nullptr;
    *handle = new Handle{make()};
  });
}

}  // namespace hexport::capi
