#pragma once

#include <string>
#include <type_traits>
#include <vector>

#include "support/common/bytes.h"
#include "support/platform/descriptor.h"

namespace hexport::qnn {

/// Carries values over a socket between two programs of one build, so their layout in memory is the format.
class Channel {
 public:
  /// Thrown when the other side has gone.
  struct Closed : std::exception {};

  explicit Channel(Descriptor socket) : socket_(std::move(socket)) {}

  template <class... T>
  void send(const T&... values) {
    (put(values), ...);
  }

  template <class T>
  T receive() {
    T value{};
    get(value);
    return value;
  }

  void write(ByteSpan bytes);
  void read(Span<std::byte> bytes);

 private:
  template <class T>
  void put(const T& value) {
    if constexpr (std::is_same_v<T, Bytes>) {
      put(value.size());
      write(value.span());
    } else if constexpr (std::is_trivially_copyable_v<T>) {
      write(std::as_bytes(std::span(&value, 1)));
    } else if constexpr (requires { typename T::value_type; }) {
      put(value.size());
      if constexpr (std::is_trivially_copyable_v<typename T::value_type>) {
        write(std::as_bytes(std::span(value)));
      } else {
        for (const auto& item : value) put(item);
      }
    } else {
      const_cast<T&>(value).fields([this](const auto&... fields) { (put(fields), ...); });
    }
  }

  template <class T>
  void get(T& value) {
    if constexpr (std::is_same_v<T, Bytes>) {
      const auto size = receive<size_t>();
      if (size == 0) return;
      const auto memory = allocate_aligned(size);
      read({memory.get(), size});
      value = {memory, {memory.get(), size}};
    } else if constexpr (std::is_trivially_copyable_v<T>) {
      read(std::as_writable_bytes(std::span(&value, 1)));
    } else if constexpr (requires { typename T::value_type; }) {
      value.resize(receive<size_t>());
      if constexpr (std::is_trivially_copyable_v<typename T::value_type>) {
        read(std::as_writable_bytes(std::span(value)));
      } else {
        for (auto& item : value) get(item);
      }
    } else {
      value.fields([this](auto&... fields) { (get(fields), ...); });
    }
  }

  Descriptor socket_;
};

}  // namespace hexport::qnn
