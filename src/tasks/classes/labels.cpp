#include "tasks/classes/labels.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <optional>
#include <set>

#include "support/common/failure.h"
#include "support/platform/text_file.h"
#include "tasks/text/unicode.h"

namespace hexport {
namespace {

std::vector<std::string> split_at(char separator, std::string_view line) {
  std::vector<std::string> fields = split_fields(line, separator);
  std::erase(fields, "");
  return fields;
}

/// A name may hold commas or spaces, so they separate only where nothing surer does. ImageNet's lists are `file class`.
std::vector<std::string> fields_of(std::string_view line) {
  line = strip_space(line);
  std::vector<std::string> fields;
  for (const char separator : {'\t', ';', ','}) {
    fields = split_at(separator, line);
    if (fields.size() > 1) return fields;
  }
  const size_t space = line.rfind(' ');
  if (space == line.npos || line.ends_with('"')) return fields;
  return split_at('\t', std::string(line).replace(space, 1, "\t"));
}

Path folder_and_name(const Path& file) { return file.parent_path().filename() / file.filename(); }

/// Finds files by the end of a path: by their folder and name if that tells, and else by their name.
class FileIndex {
 public:
  explicit FileIndex(const std::vector<Path>& files) {
    for (size_t index = 0; index < files.size(); ++index) {
      const Path file = to_nfc(Utf8Stream().push(files[index].string()));  // A Mac stores accents apart from letters.
      extensions_.insert(file.extension());
      for (const Path& name : std::set{file.filename(), file.stem()}) {
        for (const Path& key : std::set{name, file.parent_path().filename() / name}) by_key_[key].push_back(index);
      }
    }
  }

  Span<const size_t> find(const std::string& text) const {
    const Path end = end_of(text);
    for (const Path& key : {end, end.filename()}) {
      if (const auto found = by_key_.find(key); found != by_key_.end()) return found->second;
    }
    return {};
  }

  /// The folder that it gives, if no file of its name is there. The files may have moved, or it means a namesake.
  std::string other_folder(const std::string& text) const {
    const Path end = end_of(text);
    return by_key_.contains(end) ? "" : end.parent_path().string();
  }

  /// The field that names a file, if any does. Beside `other.jpg`, `1` is a class even if there is a 1.jpg.
  auto file_among(const std::vector<std::string>& fields) const {
    const auto is_whole = [&](const Path& name) {
      return name.has_extension() && extensions_.contains(name.extension());
    };
    const auto whole = std::ranges::find_if(fields, is_whole);
    if (whole != fields.end()) return whole;
    return std::ranges::find_if(fields, [&](const std::string& field) { return !find(field).empty(); });
  }

 private:
  static Path end_of(std::string text) {
    std::ranges::replace(text, '\\', '/');
    return folder_and_name(text);
  }

  std::set<Path> extensions_;
  std::map<Path, std::vector<size_t>> by_key_;
};

std::optional<int64_t> class_of(const std::string& text, const std::vector<std::string>& names) {
  if (double number = 0;
      std::from_chars(text.data(), text.data() + text.size(), number).ptr == text.data() + text.size()) {
    if (number >= 0 && number < INT32_MAX && number == static_cast<int32_t>(number))
      return static_cast<int64_t>(number);
  }
  if (std::ranges::count(names, text) != 1) return std::nullopt;
  return std::ranges::find(names, text) - names.begin();
}

}  // namespace

std::vector<int64_t> read_labels(const Path& csv, const std::vector<Path>& files, const std::vector<std::string>& names,
                                 int64_t classes) {
  const FileIndex index(files);
  const std::string saved = read_text(csv);
  require_utf8(saved, csv.string());
  const std::string text = to_nfc(saved);

  constexpr int64_t kNone = -1, kSeveral = -2;
  std::vector<int64_t> labels(files.size(), kNone), elsewhere = labels;  // The latter, from rows with another folder.
  std::string_view rest = text;
  for (size_t number = 1; !rest.empty(); ++number) {
    std::vector<std::string> fields = fields_of(take_line(rest));
    const auto file = index.file_among(fields);
    if (file == fields.end()) continue;
    const Span<const size_t> matches = index.find(*file);
    if (matches.empty()) continue;
    const std::string folder = index.other_folder(*file);
    const bool moved = !folder.empty();
    if (moved && (matches.size() > 1 || std::ranges::count(names, folder) > 0)) continue;
    if (matches.size() > 1)
      fail("{}, line {}: several inputs are called {}\n  give its folder too", csv.string(), number, *file);
    int64_t& label = (moved ? elsewhere : labels)[matches[0]];
    fields.erase(file);
    if (fields.size() > 1)  // Other columns, such as notes, do no harm unless they could be the class.
      std::erase_if(fields,
                    [&](const std::string& field) { return class_of(field, names).value_or(classes) >= classes; });
    if (fields.size() != 1)
      fail("{}, line {}: a row must hold a file, its class, and nothing else that could be a class", csv.string(),
           number);
    const std::optional<int64_t> found = class_of(fields[0], names);
    if (!found || *found >= classes) {
      fail("{}, line {}: '{}' is neither an index from 0 to {} nor the name of one class", csv.string(), number,
           fields[0], classes - 1);
    }
    const bool differs = label != kNone && label != *found;
    if (differs && !moved) fail("{}, line {}: this file already has another class", csv.string(), number);
    label = differs ? kSeveral : *found;
  }
  for (size_t file = 0; file < files.size(); ++file) {
    if (labels[file] == kNone) labels[file] = elsewhere[file];
    if (labels[file] < 0) fail("{} gives no class for {}", csv.string(), folder_and_name(files[file]).string());
  }
  return labels;
}

}  // namespace hexport
