// A URL may hold a user's name and password, which must reach its server and no log.
#pragma once

#include <string>
#include <string_view>

namespace hexport {

struct UrlAndLogin {
  std::string url;
  std::string login;  ///< "user:password", still percent-encoded; empty if there is none.
};

/// It copes with a password whose `/` or `@` nobody has encoded.
UrlAndLogin split_login(std::string url);

/// Another program's line of text, without all that may be a login in a URL that it quotes.
std::string without_login(std::string_view line);

}  // namespace hexport
