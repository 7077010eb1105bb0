#pragma once

#include <string>

#include "tasks/text/sequence.h"

namespace hexport {

/// How a text becomes an encoder's input.
struct TextSettings {
  Bytes tokenizer;     ///< The text of tokenizer.json.
  std::string prompt;  ///< What goes before each text.
  bool lowers_case = false;
  bool keeps_end = false;  ///< Of a text that is too long.
  Token padding = 0;       ///< What follows the text, for an encoder that takes no mask.
};

}  // namespace hexport
