#include "runtime/sessions/input_list.h"

#include <algorithm>

#include "support/common/collect.h"
#include "support/common/failure.h"
#include "support/common/text.h"
#include "support/platform/text_file.h"

namespace hexport {
namespace {

constexpr std::string_view kBlanks = " \t", kAssignment = ":=";

/// Far above a line of a thousand inputs. It bounds what a file that is no list can cost, or put into a message.
constexpr size_t kMaxLineBytes = 1 << 20;

std::vector<std::string_view> words_of(std::string_view line) {
  std::vector<std::string_view> words;
  for (size_t at = 0; (at = line.find_first_not_of(kBlanks, at)) != line.npos; at += words.back().size()) {
    words.push_back(line.substr(at, line.find_first_of(kBlanks, at) - at));
  }
  return words;
}

/// Two words of one line, with all that lies between them.
std::string_view stretch(std::string_view first, std::string_view last) { return {first.begin(), last.end()}; }

class ListReader {
 public:
  explicit ListReader(Path path) : path_(std::move(path)) {}

  InputList read() && {
    const std::string text = read_text(path_);
    for (std::string_view rest = text; !rest.empty(); ++line_) read_line(take_line(rest));
    if (list_.samples.empty()) fail("{} lists no input files", path_.string());
    return std::move(list_);
  }

 private:
  void read_line(std::string_view line) {
    if (line.size() > kMaxLineBytes) refuse(fmt::format("it is longer than {}", format_size(kMaxLineBytes)));
    const std::vector<std::string_view> words = words_of(line);
    // A `#` line names layers, whose tensors a compiled model gives anyway, or is a comment.
    if (words.empty() || words[0].starts_with('#')) return;
    if (words[0].starts_with('%')) {
      for (const std::string_view name : words_of(line.substr(line.find('%') + 1))) list_.outputs.emplace_back(name);
    } else {
      list_.samples.push_back(line.find(kAssignment) != line.npos ? named_files(words) : unnamed_files(words));
    }
  }

  /// A path runs until the next name, so it may hold spaces.
  std::vector<ListedFile> named_files(const std::vector<std::string_view>& words) const {
    const auto is_named = [](std::string_view word) { return word.find(kAssignment) != word.npos; };
    std::vector<ListedFile> files;
    for (auto first = words.begin(); first != words.end();) {
      const auto next = std::find_if(first + 1, words.end(), is_named);
      const size_t split = first->find(kAssignment);
      if (split == first->npos || split == 0) refuse("write each input as name:=path, with no space before the :=");
      files.push_back(
          {std::string(first->substr(0, split)), locate(stretch(*first, next[-1]).substr(split + kAssignment.size()))});
      first = next;
    }
    return files;
  }

  std::vector<ListedFile> unnamed_files(const std::vector<std::string_view>& words) const {
    const std::string_view whole = stretch(words.front(), words.back());
    if (!find(whole).empty() || find(words[0]).empty()) return {{.path = locate(whole)}};
    return collect(words, [&](std::string_view word) { return ListedFile{.path = locate(word)}; });
  }

  /// Empty if there is no such file.
  Path find(std::string_view written) const {
    std::string from_windows(written);
    std::ranges::replace(from_windows, '\\', '/');
    for (const Path& name : {Path(written), Path(from_windows)}) {
      for (const Path& candidate : {name, path_.parent_path() / name}) {
        if (is_file(candidate)) return candidate;
      }
    }
    return {};
  }

  Path locate(std::string_view written) const {
    Path found = find(written);
    if (!found.empty()) return found;
    const bool lacks_colon = written.find('=') != written.npos && written.find(kAssignment) == written.npos;
    refuse(fmt::format("there is no file '{}', here or beside the list{}", written,
                       lacks_colon ? "\n  to name an input, write name:=path, with the colon" : ""));
  }

  [[noreturn]] void refuse(std::string_view reason) const { fail("{}, line {}: {}", path_.string(), line_, reason); }

  Path path_;
  size_t line_ = 1;
  InputList list_;
};

}  // namespace

bool is_input_list(const Path& path) { return extension_of(path) == ".txt"; }

InputList read_input_list(const Path& path) { return ListReader(path).read(); }

}  // namespace hexport
