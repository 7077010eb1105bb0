#include "support/platform/text_file.h"

#include <algorithm>

#include "support/common/failure.h"
#include "support/common/text.h"

namespace hexport {

std::string plain_text(std::string_view saved) {
  constexpr std::string_view kByteOrderMark = "\uFEFF";
  if (saved.starts_with(kByteOrderMark)) saved.remove_prefix(kByteOrderMark.size());
  std::string text;
  text.reserve(saved.size());
  char last = 0;
  for (const char letter : saved) {
    if (letter != '\n' || last != '\r') text += letter == '\r' ? '\n' : letter;
    last = letter;
  }
  return text;
}

std::string read_text(const Path& path) {
  constexpr size_t kMaxTextBytes = 256'000'000;  // A list, or the labels, of several million files.
  const Bytes saved = map_file(path);
  if (saved.size() > kMaxTextBytes)
    fail("{} exceeds the limit of {} for text", path.string(), format_size(kMaxTextBytes));
  if (saved.text().find('\0') != std::string_view::npos)
    fail("{} is not UTF-8 text: it is UTF-16, or binary\n  save it as UTF-8", path.string());
  return plain_text(saved.text());
}

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return line;
}

std::vector<std::string> split_fields(std::string_view line, char separator) {
  std::vector<std::string> fields(1);
  bool quoted = false;
  for (size_t at = 0; at < line.size(); ++at) {
    if (line[at] == '"') quoted = !quoted;
    if (line[at] == separator && !quoted) {
      fields.emplace_back();
    } else if (line[at] != '"' || (quoted && at > 0 && line[at - 1] == '"')) {
      fields.back() += line[at];
    }
  }
  for (std::string& field : fields) field.erase(field.find_last_not_of(' ') + 1).erase(0, field.find_first_not_of(' '));
  return fields;
}

}  // namespace hexport
