#pragma once

#include <optional>
#include <vector>

#include "support/platform/file.h"

namespace hexport::api {

struct PromptOptions {
  std::vector<std::string> texts;
  Path file;
  bool chat = false;  ///< Go on with a turn for each line of standard input.
};

/// The user's turns, in order.
class Prompts {
 public:
  /// Reads and checks all but standard input, so that a mistake shows before a model is loaded.
  Prompts(const PromptOptions& options, bool raw);

  std::optional<std::string> next();

  /// Whether the last of them came from standard input.
  bool was_typed() const { return taken_ > given_.size(); }

 private:
  std::vector<std::string> given_;
  size_t taken_ = 0;
  bool chat_;
};

}  // namespace hexport::api
