#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "tasks/text/unicode_versions.h"

struct pcre2_real_code_8;

namespace hexport {

class Settings;

/// Cuts text before and after each match of a regular expression.
class Splitter {
 public:
  /// `source` is what errors call the pattern's origin. Its classes of characters are those of version `unicode`.
  Splitter(std::string_view pattern, std::string source, UnicodeVersion unicode = UnicodeVersion::k16);

  /// From a step of a tokenizer.json whose "pattern" is a Regex or a String.
  explicit Splitter(const Settings& step);

  /// Hands over the matches in valid UTF-8 and the text between them, in order. No part is empty, and none is lost.
  void scan(std::string_view text, const std::function<void(std::string_view part, bool matches)>& take) const;

 private:
  std::shared_ptr<pcre2_real_code_8> code_;
  std::string source_;
  UnicodeVersion unicode_;
};

}  // namespace hexport
