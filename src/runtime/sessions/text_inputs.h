#pragma once

#include "runtime/sessions/input_file.h"
#include "tasks/text/text_settings.h"
#include "tasks/text/tokenizer.h"

namespace hexport {

/// A .txt or .md file, which an encoder of text reads as a text on each line.
bool is_text_file(const Path& path);

/// Those lines, but for blank ones. Fails if there are none.
std::vector<std::string> read_texts(const Path& path);

/// Turns texts into the inputs of an encoder, which are token ids and perhaps a mask.
class TextReader {
 public:
  struct Tokens {
    std::vector<NamedTensor> arrays;  ///< With a mask they are as long as the text, and otherwise as the inputs.
    bool truncated = false;
    size_t count = 0;  ///< Without the padding.
  };

  TextReader(const TextSettings& settings, std::vector<Port> inputs);

  /// For the longest entry of a bundle. Fails if it takes no text.
  explicit TextReader(const BundleFile& file);

  /// A text that is too long is cut, and keeps the special tokens around it.
  Tokens operator()(std::string_view text) const;

  int64_t most_tokens() const { return inputs_[0].type.shape[1]; }

 private:
  TextSettings settings_;
  Tokenizer tokenizer_;
  std::vector<Port> inputs_;
};

}  // namespace hexport
