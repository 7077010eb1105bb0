#include "platform/text_file.h"

namespace hexport {

std::string read_text(const Path& path) {
  const Bytes bytes = map_file(path);
  std::string_view saved = bytes.text();
  if (saved.starts_with("\xEF\xBB\xBF")) saved.remove_prefix(3);
  std::string text;
  for (const char letter : saved) {
    if (letter == '\n' && text.ends_with('\r')) text.pop_back();
    text += letter;
  }
  return text;
}

}  // namespace hexport
