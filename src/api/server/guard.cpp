#include "api/server/guard.h"

#include <unistd.h>

#include <climits>

#include "runtime/sessions/text_inputs.h"
#include "support/common/text.h"
#include "support/platform/environment.h"

namespace hexport::api {
namespace {

/// Its time does not tell how much of a guess was right.
bool is_key(std::string_view given, std::string_view key) {
  volatile size_t differences = given.size() ^ key.size();
  for (size_t at = 0; at < given.size(); ++at)
    differences = differences | static_cast<uint8_t>(given[at] ^ key[at % key.size()]);
  return differences == 0;
}

/// "[::1]:80" gives "::1". What is not a host and perhaps a port stays as it is.
std::string without_port(std::string host) {
  if (const size_t colon = host.rfind(':');
      colon != std::string::npos && parse_number<uint16_t>(host.substr(colon + 1)))
    host.resize(colon);
  return host.starts_with('[') && host.ends_with(']') ? host.substr(1, host.size() - 2) : host;
}

}  // namespace

Guard::Guard(Access access)
    : access_(std::move(access)), is_local_(http::kind_of_host(access_.host) == http::HostKind::kLoopback) {
  std::vector<std::string>& keys = access_.keys;
  if (!access_.key_file.empty()) std::ranges::move(read_texts(access_.key_file), std::back_inserter(keys));
  if (const std::optional<std::string> key = environment("HEXPORT_API_KEY")) keys.push_back(*key);
  for (const std::string& key : keys) {
    if (key.empty() || !std::ranges::all_of(key, [](char letter) { return letter > ' ' && letter <= '~'; }))
      throw UsageError("an API key must be a word of visible ASCII characters");
  }
  if (keys.empty() && !is_local_) {
    throw UsageError(fmt::format(
        "other machines can reach {}, so the server needs an API key\n  give --api-key-file, or set HEXPORT_API_KEY",
        access_.host));
  }
  for (std::string& origin : access_.origins) {
    origin = lower_case(origin.ends_with('/') ? origin.substr(0, origin.size() - 1) : origin);
    if (origin.find("://") == std::string::npos)
      throw UsageError(fmt::format("'{}' is no origin, such as http://localhost:3000", origin));
  }
  if (std::array<char, HOST_NAME_MAX + 1> own{}; !is_local_ && ::gethostname(own.data(), HOST_NAME_MAX) == 0)
    access_.names.insert(access_.names.end(), {own.data(), std::string(own.data()) + ".local"});
  for (std::string& name : access_.names) name = without_port(lower_case(name));
}

/// A page can have its own name lead here, so a name must be known. An address cannot be made to lie.
bool Guard::answers_to(const std::string& host) const {
  const http::HostKind kind = http::kind_of_host(host);
  return kind == http::HostKind::kLoopback || (kind == http::HostKind::kAddress && !is_local_) ||
         std::ranges::count(access_.names, host) > 0;
}

void Guard::check_source(http::Exchange& exchange) const {
  if (!answers_to(without_port(lower_case(exchange.header("Host")))))
    throw http::Refusal(http::kForbidden, "the server does not answer to this Host; --allow-host adds a name",
                        "host_not_allowed");
  const std::string origin = exchange.header("Origin");
  if (origin.empty()) return;
  if (std::ranges::count(access_.origins, lower_case(origin)) == 0)
    throw http::Refusal(http::kForbidden, "web pages of this Origin may not call the server; --allow-origin lets one",
                        "origin_not_allowed");
  exchange.set_header("Access-Control-Allow-Origin", origin);
}

std::string Guard::identify(http::Exchange& exchange) const {
  constexpr std::string_view kScheme = "bearer ";
  const std::string given = exchange.header("Authorization");
  const std::string key = lower_case(given).starts_with(kScheme) ? given.substr(kScheme.size()) : "";
  const auto found = std::ranges::find_if(access_.keys, [&](const std::string& known) { return is_key(key, known); });
  if (access_.keys.empty() || found != access_.keys.end())
    return fmt::format("{} {}", found - access_.keys.begin(), exchange.socket().peer());
  exchange.set_header("WWW-Authenticate", "Bearer");
  throw http::Refusal(http::kUnauthorized, "the API key is missing or wrong", "invalid_api_key");
}

}  // namespace hexport::api
