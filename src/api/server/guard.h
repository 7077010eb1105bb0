#pragma once

#include "api/server/serve.h"
#include "support/http/server.h"

namespace hexport::api {

/// Keeps out web pages, and whoever has no key.
class Guard {
 public:
  /// Adds the keys in the file and in $HEXPORT_API_KEY. Fails if other machines could connect without one.
  explicit Guard(Access access);

  /// Throws Refusal unless the request is addressed to this server, and comes from no page or from one that is allowed.
  void check_source(http::Exchange& exchange) const;

  /// A name for the client, by its key and its address. Throws Refusal if it lacks a key.
  std::string identify(http::Exchange& exchange) const;

 private:
  bool answers_to(const std::string& host) const;

  Access access_;
  bool is_local_;
};

}  // namespace hexport::api
