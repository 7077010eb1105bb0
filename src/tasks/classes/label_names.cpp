#include "tasks/classes/label_names.h"

#include "support/common/failure.h"
#include "support/common/text.h"
#include "support/platform/text_file.h"
#include "tasks/text/unicode.h"

namespace hexport {
namespace {

std::vector<std::string> names_in_json(const Json& whole, const std::string& source) {
  const Json& given = whole.is_object() && whole.contains("id2label") ? whole["id2label"] : whole;
  std::vector<std::string> names;
  for (size_t index = 0; index < given.size(); ++index) {
    const Json name = given.is_array()    ? given[index]
                      : given.is_object() ? given.value(std::to_string(index), Json())
                                          : Json();
    if (!name.is_string())
      fail("{} has no name for class {}\n  give a list of names, or an object of them by number", source, index);
    names.push_back(name.get<std::string>());
  }
  return names;
}

/// "3 cat", "3: cat" and "3,cat" are the name "cat", if every line starts with its own number.
void drop_numbers(std::vector<std::string>& names) {
  std::vector<std::string> bare;
  for (const std::string& line : names) {
    const size_t end = line.find_first_of(" \t:,;"), start = line.find_first_not_of(" \t:,;", end);
    if (start == line.npos || parse_number<size_t>(line.substr(0, end)) != bare.size()) return;
    bare.push_back(line.substr(start));
  }
  names = bare;
}

/// Takes a Python string from the start of the text.
std::optional<std::string> take_literal(std::string_view& text) {
  if (!text.starts_with('\'') && !text.starts_with('"')) return std::nullopt;
  std::string literal;
  for (size_t at = 1; at < text.size(); ++at) {
    if (text[at] == text[0]) return text.remove_prefix(at + 1), literal;
    if (text[at] == '\\' && at + 1 < text.size()) ++at;
    literal += text[at];
  }
  return std::nullopt;
}

}  // namespace

std::vector<std::string> read_label_names(const Path& path) {
  const std::string text = read_text(path);
  require_utf8(text, path.string());
  std::vector<std::string> names;
  if (extension_of(path) == ".json") names = names_in_json(parse_json(text, path.string()), path.string());
  for (std::string_view rest = strip_space(text); extension_of(path) != ".json" && !rest.empty();) {
    if (names.emplace_back(strip_space(take_line(rest))).empty())
      fail("{} has a blank line after '{}'\n  remove it, or name the class that it stands for", path.string(),
           names.end()[-2]);
  }
  if (names.empty()) fail("{} names no class", path.string());
  drop_numbers(names);
  for (std::string& name : names) name = to_nfc(name);
  return names;
}

std::vector<std::string> label_names_in_dictionary(std::string_view text) {
  std::vector<std::string> names;
  while (text != "}") {
    const std::string key = fmt::format("{}{}: ", names.empty() ? "{" : ", ", names.size());
    if (!text.starts_with(key)) return {};
    text.remove_prefix(key.size());
    const std::optional<std::string> name = take_literal(text);
    if (!name) return {};
    names.push_back(Utf8Stream().push(*name));
  }
  return names;
}

}  // namespace hexport
