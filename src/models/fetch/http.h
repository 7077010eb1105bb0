#pragma once

#include <map>
#include <optional>
#include <string>

#include "core/base/function_ref.h"
#include "core/base/span.h"
#include "support/common/reporter.h"

namespace hexport::http {

inline constexpr int kUnauthorized = 401;
inline constexpr int kForbidden = 403;
inline constexpr int kNotFound = 404;

/// The hub takes two at most: a renamed repository, then its storage.
inline constexpr int kMaxRedirects = 10;

/// Sent to a request's scheme, host and port, and to no other that it redirects to. Of both, only the token is.
struct Credentials {
  std::string token;
  std::string login;  ///< "user:password", percent-encoded as in a URL.
};

struct Request {
  std::string url;
  Credentials credentials;
  int stall_seconds = 0;  ///< How long the server may send nothing.
  uint64_t offset = 0;    ///< Of the first byte that is wanted.
};

struct Response {
  int status = 0;
  std::map<std::string, std::string> headers;  ///< Names are in lower case.
  std::string redirect;                        ///< The absolute URL of a redirect that was not followed.
  std::string fault;                           ///< Why the exchange broke off, if it did.
  bool transient = false;                      ///< Whether trying again may help.

  bool ok() const { return fault.empty() && status >= 200 && status < 300; }
  std::optional<std::string> header(const std::string& name) const;
  std::optional<uint64_t> number(const std::string& name) const;

  /// How long the server asks us to wait before the next request, if it says.
  std::optional<uint64_t> seconds_to_wait() const;

  /// The fault, or "HTTP status 503".
  std::string describe() const;
};

/// Takes a successful response's body, piece by piece, each with its position in the whole resource: a server may
/// ignore the request's offset. It may throw.
using Sink = FunctionRef<void(uint64_t position, ByteSpan piece)>;

/// Does not follow redirects.
Response head(const Request& request);

/// Follows redirects.
Response get(const Request& request, Sink sink);

/// Percent-encodes all but the slashes.
std::string escape_path(std::string_view path);

/// Paces the attempts at one request, and bounds their number.
class Retries {
 public:
  explicit Retries(Reporter& reporter) : reporter_(reporter) {}

  /// Whether to make another attempt after this response. If so, it has waited as long as it should.
  bool again(const Response& response);

  /// Forgets the failures so far.
  void reset() { failures_ = 0; }

 private:
  Reporter& reporter_;
  int failures_ = 0;
};

}  // namespace hexport::http
