#include "apps/runner/console.h"

#include <fmt/core.h>
#include <unistd.h>

#include "support/common/text.h"

namespace hexport::cli {
namespace {

constexpr std::string_view kClearLine = "\r\x1b[K";

std::string amount(uint64_t value, Reporter::Unit unit) {
  return unit == Reporter::Unit::kBytes ? format_size(value) : std::to_string(value);
}

}  // namespace

void Answer::row(std::string_view label, std::string_view value) { text += fmt::format("  {:<11} {}\n", label, value); }

Console::Console() : terminal_(::isatty(STDERR_FILENO) != 0) {}

void Console::say(std::string_view prefix, std::string_view message) {
  const std::string line = fmt::format("{}{}{}\n", terminal_ ? kClearLine : "", prefix, printable(message));
  std::fputs(line.c_str(), stderr);
}

void Console::progress(std::string_view job, uint64_t done, uint64_t total, Unit unit) {
  constexpr int kBarWidth = 24;
  constexpr double kRedrawMilliseconds = 100;
  const bool starts = job != job_;
  if (starts) since_start_ = {};
  job_ = done < total ? job : "";
  if (done >= total) {
    if (total > 0)
      note(fmt::format("{}: {} in {:.1f} s", job, amount(total, unit), since_start_.milliseconds() / 1000));
  } else if (!terminal_) {
    if (starts) note(fmt::format("{}...", job));
  } else if (starts || since_drawn_.milliseconds() > kRedrawMilliseconds) {
    since_drawn_ = {};
    const std::string bar(done * kBarWidth / total, '=');
    const std::string line = fmt::format("{}{} [{:<{}}] {} / {}", kClearLine, printable(job), bar, kBarWidth,
                                         amount(done, unit), amount(total, unit));
    std::fputs(line.c_str(), stderr);
  }
}

}  // namespace hexport::cli
