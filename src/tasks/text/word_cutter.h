#pragma once

#include <functional>
#include <string>
#include <vector>

namespace hexport {

class Settings;

/// A tokenizer's pre-tokenizer: it cuts normalized text into words, which no token crosses.
class WordCutter {
 public:
  using Words = std::vector<std::string>;
  /// Adds the parts of one piece. `leads` is whether that starts the whole text.
  using Step = std::function<void(std::string_view piece, bool leads, Words& parts)>;

  /// From the whole of a tokenizer.json.
  explicit WordCutter(const Settings& file);

  Words operator()(std::string_view text, bool leads) const;

  /// Whether its words are to be spelled as bytes.
  bool is_byte_level() const { return byte_level_; }

 private:
  std::vector<Step> steps_;
  bool byte_level_ = false;
};

}  // namespace hexport
