#pragma once

#include <string>
#include <vector>

namespace hexport::device {

/// Where a device is, as the command that reaches it with the user's own `ssh` or `adb`.
struct Address {
  std::string text;                  ///< As the user wrote it.
  std::vector<std::string> command;  ///< Starts `sh` there, with its input and output on ours, byte for byte.
  std::string remedy;                ///< What to try if that fails.

  /// That, or a better one for what the command complained of.
  std::string remedy_for(std::string_view complaint) const;
};

/// Reads ssh://[user@]host[:port] or adb://[serial]. Throws UsageError.
Address parse_address(const std::string& text);

}  // namespace hexport::device
