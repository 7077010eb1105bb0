#include "models/fetch/hub_settings.h"

#include <charconv>

#include "models/fetch/logins.h"
#include "support/common/text.h"
#include "support/platform/environment.h"

namespace hexport {
namespace {

/// huggingface_hub's default for both timeouts.
constexpr int kDefaultStallSeconds = 10;

/// A leading ~ is expanded, since Dockerfiles and .env files leave it as it is.
std::optional<Path> path_variable(const char* name) {
  const std::optional<std::string> value = environment(name);
  const std::optional<std::string> home = environment("HOME");
  if (value && home && value->starts_with("~/")) return *home + value->substr(1);
  return value;
}

bool flag_variable(const char* name) {
  const std::string value = lower_case(environment(name).value_or(""));
  return value == "1" || value == "on" || value == "yes" || value == "true";
}

int seconds_variable(const char* name) {
  const std::string value = environment(name).value_or("");
  int seconds = 0;
  std::from_chars(value.data(), value.data() + value.size(), seconds);
  return seconds > 0 ? seconds : kDefaultStallSeconds;
}

Path hub_home() {
  const std::optional<Path> home = path_variable("HF_HOME");
  return home ? *home : user_cache_folder() / "huggingface";
}

Path cache_folder() {
  for (const char* name : {"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}) {
    if (const auto folder = path_variable(name)) return *folder;
  }
  return hub_home() / "hub";
}

std::string stored_token() {
  const std::optional<Path> given = path_variable("HF_TOKEN_PATH");
  const Path path = given ? *given : hub_home() / "token";
  return is_file(path) ? std::string(map_file(path).text()) : "";
}

std::string access_token() {
  std::optional<std::string> given = environment("HF_TOKEN");
  if (!given) given = environment("HUGGING_FACE_HUB_TOKEN");
  std::string token = given ? *given : stored_token();
  // Editors add line ends and byte order marks. No token has either, and a line end would start a new header.
  std::erase_if(token, [](unsigned char c) { return c <= ' ' || c > '~'; });
  return token;
}

}  // namespace

HubSettings HubSettings::from_environment() {
  auto [endpoint, login] = split_login(environment("HF_ENDPOINT").value_or("https://huggingface.co"));
  while (endpoint.ends_with('/')) endpoint.pop_back();
  return {.endpoint = endpoint,
          .credentials = {access_token(), login},
          .cache = cache_folder(),
          .offline = flag_variable("HF_HUB_OFFLINE"),
          .metadata_stall_seconds = seconds_variable("HF_HUB_ETAG_TIMEOUT"),
          .download_stall_seconds = seconds_variable("HF_HUB_DOWNLOAD_TIMEOUT")};
}

}  // namespace hexport
