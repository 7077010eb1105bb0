#include "api/c/boundary.h"

#include <algorithm>
#include <cstring>
#include <exception>

#include "support/common/text.h"

namespace hexport::capi {
namespace {

/// The exception owns the text, so keeping it needs no memory, of which there may be none.
thread_local std::exception_ptr last_failure;
thread_local const char* last_message = "";

HexportStatus record(HexportStatus status, const char* message) {
  last_failure = std::current_exception();
  last_message = message;
  return status;
}

}  // namespace

HexportStatus guarded(FunctionRef<void()> work) noexcept {
  try {
    work();
    return HEXPORT_OK;
  } catch (const ShortBuffer& error) {
    return record(HEXPORT_BUFFER_TOO_SMALL, error.what());
  } catch (const UsageError& error) {
    return record(HEXPORT_INVALID_ARGUMENT, error.what());
  } catch (const std::bad_alloc&) {
    return record(HEXPORT_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return record(HEXPORT_FAILED, error.what());
  } catch (...) {
    return record(HEXPORT_FAILED, "a callback or a plug-in threw an exception");
  }
}

int64_t within(uint64_t value, uint64_t least, uint64_t most, std::string_view name) {
  if (value < least || value > most) refuse("'{}' is {}, but must be from {} to {}", name, value, least, most);
  return static_cast<int64_t>(value);
}

void require_room(size_t size, size_t needed, std::string_view unit, std::string_view name) {
  if (size < needed)
    throw ShortBuffer(fmt::format("'{}' takes {} {}, but its buffer has {}", name, needed, unit, size));
}

void require_just(size_t bytes, const Type& type, std::string_view name) {
  require_room(bytes, type.bytes(), "bytes", name);
  if (bytes > type.bytes())
    refuse("'{}' is {}, of {} bytes, but its buffer has {}", name, to_string(type), type.bytes(), bytes);
}

size_t count_of(size_t rows, size_t columns, std::string_view name) {
  if (std::max(rows, columns) > kMaxElements || (rows > 0 && columns > kMaxElements / rows))
    refuse("'{}' exceeds the limit of 2^32 elements", name);
  return rows * columns;
}

void copy_sized(const void* from, Span<std::byte> to, std::string_view name) {
  constexpr size_t kLargestStruct = 1024;  // No header's will come near it, so more is a size that was never set.
  size_t size = 0;
  std::memcpy(&size, from, sizeof size);
  if (size < sizeof size || size > kLargestStruct)
    refuse("the struct_size of '{}' is {}\n  set it to the struct's sizeof", name, size);
  const ByteSpan given(static_cast<const std::byte*>(from), size), known = given.first(std::min(size, to.size()));
  if (std::ranges::any_of(given.subspan(known.size()), [](std::byte byte) { return byte != std::byte{0}; }))
    refuse("'{}' sets a field that hexport {} does not know\n  install a newer library", name, HEXPORT_VERSION);
  std::ranges::copy(known, to.begin());
}

}  // namespace hexport::capi

const char* hexport_last_error() { return hexport::capi::last_message; }

const char* hexport_version() { return HEXPORT_VERSION; }
