#pragma once

#include <optional>
#include <vector>

#include "platform/file.h"

namespace hexport::cli {

struct PromptOptions {
  std::vector<std::string> texts;
  Path file;
  bool chat = false;  ///< Go on with a turn for each line of standard input.
  bool raw = false;
};

/// The user's turns, in order.
class Prompts {
 public:
  /// Reads and checks all but standard input, so that a mistake shows before a model is loaded.
  explicit Prompts(const PromptOptions& options);

  std::optional<std::string> next();

 private:
  std::vector<std::string> given_;
  size_t taken_ = 0;
  bool chat_;
};

}  // namespace hexport::cli
