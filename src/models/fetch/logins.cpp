#include "models/fetch/logins.h"

namespace hexport {
namespace {

constexpr std::string_view kAfterScheme = "://";

/// Where the first URL's login or host begins, if it has a scheme.
size_t start_of_authority(std::string_view text) {
  const size_t mark = text.find(kAfterScheme);
  return mark < text.rfind('@') ? mark + kAfterScheme.size() : 0;
}

/// "host", "host:8080" or "[::1]:8080", and not the start of a login.
bool is_host(std::string_view text) {
  const size_t colon = text.find(':', text.starts_with('[') ? text.find(']') : 0);
  const bool has_word = colon != text.npos && text.find_first_not_of("0123456789", colon + 1) != text.npos;
  return text.find('@') == text.npos && !has_word;
}

}  // namespace

UrlAndLogin split_login(std::string url) {
  const size_t start = start_of_authority(url), end = url.rfind('@');
  if (end == url.npos || is_host(url.substr(start, url.find('/', start) - start))) return {url, ""};
  std::string login = url.substr(start, end - start);
  return {url.erase(start, end + 1 - start), std::move(login)};
}

std::string without_login(std::string_view line) {
  const size_t end = line.rfind('@');
  if (end == line.npos) return std::string(line);
  return std::string(line.substr(0, start_of_authority(line))).append(line.substr(end + 1));
}

}  // namespace hexport
