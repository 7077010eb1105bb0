#pragma once

#include <memory>
#include <string>
#include <vector>

struct pcre2_real_code_8;

namespace hexport {

/// Cuts text before and after each match of a regular expression.
class Splitter {
 public:
  /// `source` is what errors call the pattern's origin.
  Splitter(std::string_view pattern, std::string source);

  /// Cuts each of `pieces`, which are valid UTF-8, on its own. No part is empty, and none is lost.
  std::vector<std::string_view> split(const std::vector<std::string_view>& pieces) const;

 private:
  std::shared_ptr<pcre2_real_code_8> code_;
  std::string source_;
};

}  // namespace hexport
