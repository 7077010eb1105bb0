#include "runtime/sessions/output_folder.h"

#include <charconv>

#include "support/common/failure.h"
#include "support/platform/folder_tree.h"
#include "support/platform/own_files.h"

namespace hexport {
namespace {

/// Enough samples for each to have a folder with its number.
constexpr size_t kAnySamples = SIZE_MAX;

std::set<Path> with_listed_files(const std::vector<Path>& inputs) {
  std::set<Path> files(inputs.begin(), inputs.end());
  for (const Path& input : inputs) {
    if (!is_input_list(input)) continue;
    for (const std::vector<ListedFile>& line : read_input_list(input).samples) {
      for (const ListedFile& file : line) files.insert(file.path);
    }
  }
  return files;
}

/// Only a photo gets a picture.
bool is_written_for(const Path& input, const ResultFile& file) {
  return file.wanted &&
         (!holds_arrays(input) || (file.name != ResultFiles::kFeatures && file.name != ResultFiles::kPicture));
}

/// The number that a name ends in; 0 if there is none.
size_t final_number(const std::string& name) {
  size_t number = 0;
  std::from_chars(name.data() + (name.find_last_not_of("0123456789") + 1), name.data() + name.size(), number);
  return number;
}

}  // namespace

std::map<Path, Path> result_names(const std::vector<Path>& inputs) {
  std::set<Path> stems;
  bool has_namesakes = false;
  for (const Path& file : inputs) has_namesakes |= !is_input_list(file) && !stems.insert(file.stem()).second;
  std::map<Path, Path> names, by_name;
  for (const Path& file : inputs) {
    const Path folder = has_namesakes ? absolute(file).lexically_normal().parent_path().filename() : Path();
    const Path& name = names[file] = is_input_list(file) ? "Result_0" : folder / file.stem();
    const auto [first, added] = by_name.emplace(name, file);
    if (added) continue;
    fail("the outputs of {} and {} would share the folder '{}'\n  run them with separate -o folders",
         first->second.string(), file.string(), name.string());
  }
  return names;
}

size_t count_results(const InputFile& input, const Signature& signature) {
  return is_input_list(input.path()) ? input.raw()->list().samples.size() : input.samples(signature);
}

OutputFolder::OutputFolder(Path root, const std::vector<Path>& inputs, const BundleFile& bundle,
                           const ResultOptions& options)
    : root_(std::move(root)), names_(result_names(inputs)), arrays_(bundle, options, false) {
  if (std::ranges::any_of(inputs, is_input_list)) raw_.emplace(bundle, options, true);
  std::error_code ignored;
  if (!exists(root_, ignored)) return;
  std::set<Path> folders;
  for (const Path& file : with_listed_files(inputs)) {
    const Path& target = *inputs_.insert(canonical(file, ignored)).first;
    folders.insert({absolute(file).parent_path(), target.parent_path()});
  }
  holds_inputs_ = std::ranges::any_of(folders, [&](const Path& folder) { return lies_in(folder, root_); });
}

const ResultFiles& OutputFolder::files_of(const Path& input) const { return is_input_list(input) ? *raw_ : arrays_; }

Path OutputFolder::folder_of(const Path& input, size_t sample, size_t samples) const {
  if (input.empty()) return root_ / fmt::format("{:06}", sample);
  if (is_input_list(input)) return root_ / fmt::format("Result_{}", sample);
  return samples > 1 ? root_ / names_.at(input) / std::to_string(sample) : root_ / names_.at(input);
}

Path OutputFolder::make(const Path& input, size_t sample, size_t samples) const {
  Path folder = folder_of(input, sample, samples);
  make_folder(folder);
  return folder;
}

std::vector<std::pair<Path, size_t>> OutputFolder::existing_folders(const Path& input) const {
  std::vector<std::pair<Path, size_t>> folders;
  const Path parent = folder_of(input, 0, kAnySamples).parent_path();
  std::error_code error;
  for (std::filesystem::directory_iterator entry(parent, error), end; !error && entry != end; entry.increment(error)) {
    const size_t sample = final_number(entry->path().filename());
    const Path folder = folder_of(input, sample, kAnySamples);
    if (folder.filename() == entry->path().filename()) folders.emplace_back(folder, sample);
  }
  if (folder_of(input, 0, 1) == parent) folders.emplace_back(parent, 0);
  return folders;
}

bool OutputFolder::is_input(const Path& path) const {
  std::error_code error;
  const Path file = canonical(path, error);
  return !error && inputs_.contains(file);
}

/// A result loses its signature in a plain copy, and has none if another program gave the same. Among the user's data,
/// though, a file that only looks like one is more data.
bool OutputFolder::may_replace(const Path& path, const ResultFile& file) const {
  return !is_input(path) && (!has_content(path) || is_result(path) || (!holds_inputs_ && file.is_like(path)));
}

void OutputFolder::claim(const Path& input, FunctionRef<size_t()> samples) const {
  const std::vector<ResultFile> files = files_of(input).all();
  std::optional<size_t> count;
  for (const auto& [folder, sample] : existing_folders(input)) {
    for (const ResultFile& file : files) {
      const Path path = folder / file.name;
      if (!is_written_for(input, file) || may_replace(path, file)) continue;
      if (!count) count = samples();
      if (sample >= *count || folder != folder_of(input, sample, *count)) continue;
      if (is_input(path)) fail("writing {} would destroy an input\n  choose another folder with -o", path.string());
      fail(
          "{} would be overwritten, and is not a result of hexport's\n  choose another folder with -o, or move that "
          "file away",
          path.string());
    }
  }
}

void OutputFolder::remove_stale(const Path& input, size_t samples) const {
  const std::vector<ResultFile> files = files_of(input).all();
  std::error_code error;
  for (const auto& [folder, sample] : existing_folders(input)) {
    const bool is_used = sample < samples && folder == folder_of(input, sample, samples);
    const bool is_surplus = !is_used && folder == folder_of(input, sample, kAnySamples);
    if (is_surplus && is_symlink(folder, error)) continue;  // The user made that, and keeps what it leads to.
    bool removed = false;
    for (const ResultFile& file : files) {
      const Path path = folder / file.name;
      if ((is_used && is_written_for(input, file)) || !is_result(path) || is_input(path)) continue;
      if (!remove(path, error)) fail("cannot remove the earlier result {}: {}", path.string(), error.message());
      removed = true;
    }
    if (removed && is_surplus) remove(folder, error);  // Unless something else is in it.
  }
}

}  // namespace hexport
