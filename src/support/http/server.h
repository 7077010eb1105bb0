#pragma once

// HTTP/1.1 by Boost.Beast, with a thread for each connection, and limits on all that a client can take up.

#include "support/common/failure.h"
#include "support/http/socket.h"

namespace hexport::http {

inline constexpr int kBadRequest = 400, kUnauthorized = 401, kForbidden = 403, kNotFound = 404, kWrongMethod = 405,
                     kTooLarge = 413, kWrongMediaType = 415, kTooManyRequests = 429, kHeadersTooLarge = 431,
                     kInternalError = 500, kUnavailable = 503, kTimedOut = 504;

/// A failure with its status, and a word for programs to go by.
struct Refusal : Failure {
  Refusal(int number, const std::string& message, std::string word = "")
      : Failure(message), status(number), code(std::move(word)) {}

  int status;
  std::string code;
};

/// One request, whose head has been read, and its response. All may throw Socket::Lost.
class Exchange {
 public:
  virtual ~Exchange() = default;

  virtual const Socket& socket() const = 0;
  virtual std::string method() const = 0;

  /// Without the query, and with its escapes undone.
  virtual std::string path() const = 0;

  /// Empty if it is absent. Several of one name are joined by commas.
  virtual std::string header(std::string_view name) const = 0;

  /// Reads it. Throws Refusal if it is malformed, or too large.
  virtual const std::string& body() = 0;

  virtual void set_header(std::string_view name, std::string_view value) = 0;
  virtual void respond(int status, std::string_view type, std::string_view content) = 0;

  /// In place of that: the first piece starts a response of status 200, which ends when the handler returns.
  virtual void stream(std::string_view type, std::string_view piece) = 0;
  virtual bool is_streaming() const = 0;
};

/// Called on many threads at once.
class Handler {
 public:
  virtual ~Handler() = default;
  virtual void handle(Exchange& exchange) = 0;

  /// For what `handle` throws, and for a request that never gets there.
  virtual void refuse(Exchange& exchange, const Refusal& refusal) = 0;
};

[[noreturn]] void serve(const Listener& listener, Handler& handler);

}  // namespace hexport::http
