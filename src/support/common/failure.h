#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>

#include "core/base/result.h"

namespace hexport {

/// What every layer above the core throws. The message names the thing and the cause; lines after the first, indented
/// by two spaces, give the way out.
class Failure : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A request that makes no sense whatever the files hold.
class UsageError : public Failure {
 public:
  using Failure::Failure;
};

/// Not inline, as each `fail` would otherwise carry a copy of the formatting and the throw.
[[noreturn]] void fail_with(fmt::string_view format, fmt::format_args arguments);

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  fail_with(format, fmt::make_format_args(args...));
}

/// Turns an error of the core into a Failure about `subject`.
inline void check(Status status, std::string_view subject) {
  if (!status) fail("{}: {}", subject, status.error().message);
}

template <class T>
T unwrap(Result<T> result, std::string_view subject) {
  check(result, subject);
  return std::move(*result);
}

}  // namespace hexport
