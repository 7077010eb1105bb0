#include "api/device/address.h"

#include <algorithm>

#include "support/common/failure.h"
#include "support/common/text.h"

namespace hexport::device {
namespace {

constexpr std::string_view kSsh = "ssh://", kAdb = "adb://";

[[noreturn]] void refuse_address(const std::string& text) {
  throw UsageError(fmt::format("--device takes ssh://[user@]host[:port] or adb://[serial]: not '{}'", text));
}

/// ssh puts these names into its ProxyCommand, for a shell to read, so they hold only what real names do.
bool is_login(std::string_view login) {
  const auto fits = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("._-+@:%").find(c) != std::string_view::npos;
  };
  return !login.empty() && !login.starts_with('-') && !login.starts_with('@') && !login.ends_with('@') &&
         std::ranges::all_of(login, fits);
}

Address ssh_address(const std::string& text) {
  std::string login = text.substr(kSsh.size());
  if (login.ends_with('/')) login.pop_back();
  // A link that has gone silent is given up after a minute. The rest undoes settings that are meant for logins.
  std::vector<std::string> command = {"ssh",
                                      "-T",
                                      "-oConnectTimeout=30",
                                      "-oServerAliveInterval=20",
                                      "-oRemoteCommand=none",
                                      "-oClearAllForwardings=yes"};
  std::string by_hand = "ssh";
  if (const size_t colon = login.rfind(':'); colon != std::string::npos && !login.ends_with(']')) {
    const std::string port = login.substr(colon + 1);
    if (parse_number<uint16_t>(port).value_or(0) == 0) refuse_address(text);
    command.insert(command.end(), {"-p", port});
    by_hand += " -p " + port;
    login.resize(colon);
  }
  std::erase_if(login, [](char c) { return c == '[' || c == ']'; });  // They enclose an IPv6 address.
  if (!is_login(login)) refuse_address(text);
  command.insert(command.end(), {"--", login, "sh"});
  return {text, command, fmt::format("check that OpenSSH is installed, and that `{} {}` logs in", by_hand, login)};
}

Address adb_address(const std::string& text) {
  std::vector<std::string> command = {"adb"};
  if (text != kAdb) command.insert(command.end(), {"-s", text.substr(kAdb.size())});
  command.insert(command.end(), {"shell", "-T", "sh"});
  return {text, command, "check that adb is installed, and that `adb devices` lists it as `device`"};
}

}  // namespace

std::string Address::remedy_for(std::string_view complaint) const {
  if (complaint.find("PTY args") == std::string_view::npos) return remedy;
  return "its adbd is older than Android 7's, and passes data through a terminal, which would damage it\n  use its SSH "
         "server: run `adb forward tcp:2222 tcp:22`, and give --device ssh://root@localhost:2222";
}

Address parse_address(const std::string& text) {
  if (text.starts_with(kSsh)) return ssh_address(text);
  if (text.starts_with(kAdb)) return adb_address(text);
  refuse_address(text);
}

}  // namespace hexport::device
