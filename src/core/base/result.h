#pragma once

#include <utility>

namespace hexport {

/// Why a call into the core failed. The text is static: the core has no heap to format a message in.
struct Error {
  const char* message = nullptr;
};

/// Success, or an Error.
class [[nodiscard]] Status {
 public:
  constexpr Status() = default;
  constexpr Status(Error error) : error_(error) {}

  constexpr explicit operator bool() const { return error_.message == nullptr; }
  constexpr Error error() const { return error_; }

 private:
  Error error_;
};

/// A value, or an Error.
template <class T>
class [[nodiscard]] Result : public Status {
 public:
  constexpr Result(T value) : value_(std::move(value)) {}
  constexpr Result(Error error) : Status(error) {}

  constexpr const T& operator*() const { return value_; }
  constexpr T& operator*() { return value_; }
  constexpr const T* operator->() const { return &value_; }
  constexpr T* operator->() { return &value_; }

 private:
  T value_{};
};

}  // namespace hexport

/// Returns the error of a Status or Result, if it holds one.
#define HEXPORT_TRY(expression)                                         \
  do {                                                                  \
    if (const auto& tried = (expression); !tried) return tried.error(); \
  } while (false)

/// Returns an error with this message unless the condition holds.
#define HEXPORT_REQUIRE(condition, message)             \
  do {                                                  \
    if (!(condition)) return ::hexport::Error{message}; \
  } while (false)
