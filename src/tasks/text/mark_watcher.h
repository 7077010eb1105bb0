#pragma once

#include <string>
#include <vector>

namespace hexport {

/// Passes on a text that comes in pieces, up to the first of some marks. It holds back what might be the start of one.
class MarkWatcher {
 public:
  explicit MarkWatcher(std::vector<std::string> marks) : marks_(std::move(marks)) {}

  /// What is now known to stand before any mark.
  std::string push(std::string_view piece);

  bool has_found() const { return has_found_; }

  /// All that has not been passed on, which starts with the mark if one was found.
  const std::string& held() const { return held_; }

 private:
  std::vector<std::string> marks_;
  std::string held_;
  bool has_found_ = false;
};

}  // namespace hexport
