#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tasks/text/unicode_versions.h"

struct pcre2_real_code_8;

namespace hexport {

/// Cuts text before and after each match of a regular expression.
class Splitter {
 public:
  /// `source` is what errors call the pattern's origin. Its classes of characters are those of version `unicode`.
  Splitter(std::string_view pattern, std::string source, UnicodeVersion unicode = UnicodeVersion::k16);

  /// Cuts each of `pieces`, which are valid UTF-8, on its own. No part is empty, and none is lost.
  std::vector<std::string_view> split(const std::vector<std::string_view>& pieces) const;

 private:
  std::shared_ptr<pcre2_real_code_8> code_;
  std::string source_;
  UnicodeVersion unicode_;
};

}  // namespace hexport
