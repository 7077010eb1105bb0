#include "apps/runner/console.h"

#include <fmt/core.h>
#include <unistd.h>

#include "support/common/text.h"

namespace hexport::cli {

constexpr std::string_view kClearLine = "\r\x1b[K";

Console::Console() : terminal_(::isatty(STDERR_FILENO) != 0) {}

void Console::say(std::string_view prefix, std::string_view message) const {
  const std::string line = fmt::format("{}{}{}\n", terminal_ ? kClearLine : "", prefix, printable(message));
  std::fputs(line.c_str(), stderr);
}

void Console::advance(std::string_view job, bool starts, double share, std::string_view amounts) {
  constexpr int kBarWidth = 24;
  constexpr double kRedrawMilliseconds = 100;
  if (!terminal_) return Log::advance(job, starts, share, amounts);
  if (!starts && since_drawn_.milliseconds() <= kRedrawMilliseconds) return;
  since_drawn_ = {};
  const std::string bar(static_cast<size_t>(share * kBarWidth), '=');
  std::fputs(fmt::format("{}{} [{:<{}}] {}", kClearLine, printable(job), bar, kBarWidth, amounts).c_str(), stderr);
}

}  // namespace hexport::cli
