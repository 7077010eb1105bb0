#include "tasks/text/mark_watcher.h"

#include <algorithm>

namespace hexport {

std::string MarkWatcher::push(std::string_view piece) {
  held_ += piece;
  if (has_found_) return "";
  size_t clear = std::string::npos;
  for (const std::string& mark : marks_) clear = std::min(clear, held_.find(mark));
  has_found_ = clear != std::string::npos;
  const auto may_start_mark = [&](std::string_view rest) {
    return rest.empty() || std::ranges::any_of(marks_, [&](const std::string& mark) { return mark.starts_with(rest); });
  };
  if (!has_found_) {
    for (clear = 0; !may_start_mark(std::string_view(held_).substr(clear));) ++clear;
  }
  std::string passed = held_.substr(0, clear);
  held_.erase(0, clear);
  return passed;
}

}  // namespace hexport
