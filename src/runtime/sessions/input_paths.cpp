#include "runtime/sessions/input_paths.h"

#include <algorithm>
#include <iterator>
#include <set>

#include "runtime/sessions/input_list.h"
#include "runtime/sessions/result_files.h"
#include "runtime/sessions/text_inputs.h"
#include "runtime/sessions/unpacked_archive.h"
#include "support/common/failure.h"
#include "support/common/text.h"
#include "support/platform/folder_tree.h"
#include "tasks/vision/image_file.h"
#include "tasks/vision/image_formats.h"

namespace hexport {
namespace {

namespace fs = std::filesystem;

bool is_photo_or_array(const Path& file) { return has_image_extension(file) || (holds_arrays(file) && !is_raw(file)); }
bool is_raw_array(const Path& file) { return extension_of(file) == ".raw"; }

/// Those of NAME.jpg lie in a folder NAME, or in numbered ones below it.
bool is_named_after(const std::set<Path>& stems, const Path& result) {
  const Path folder = result.parent_path();
  const bool is_numbered = folder.filename().string().find_first_not_of("0123456789") == std::string::npos;
  return stems.contains(folder.filename()) || (is_numbered && stems.contains(folder.parent_path().filename()));
}

/// For a folder that takes the results too. If it has nothing else, they are one model's outputs and the next one's
/// inputs, and only the results of those are dropped.
void drop_results(std::vector<Path>& files) {
  std::set<Path> results, stems;
  bool has_data = false;
  for (const Path& file : files) {
    stems.insert(file.stem());
    if (is_result(file)) results.insert(file);
    has_data |= !results.contains(file) && (is_photo_or_array(file) || is_raw_array(file));
  }
  std::erase_if(files,
                [&](const Path& file) { return results.contains(file) && (has_data || is_named_after(stems, file)); });
}

/// For a folder of results below the one that is searched. There, a file in a result's place counts as one.
void drop_folder_of_results(const Path& results, std::vector<Path>& files) {
  std::set<Path> folders, stems;
  for (const Path& file : files) {
    folders.insert(file.parent_path().parent_path());
    stems.insert(file.stem());
  }
  std::erase_if(folders, [&](const Path& folder) { return !lies_in(folder, results); });
  std::erase_if(files, [&](const Path& file) {
    if (!folders.contains(file.parent_path().parent_path())) return false;
    const bool has_such_name = file.extension() == ".npy" || ResultFiles::is_image(file.filename());
    return (has_such_name && is_named_after(stems, file)) || is_result(file);
  });
}

void warn_of(const Path& folder, const std::vector<Path>& files, bool (*is_such)(const Path&), std::string_view noun,
             std::string_view reason, Reporter& reporter) {
  const auto first = std::ranges::find_if(files, is_such);
  if (first == files.end()) return;
  reporter.warn(fmt::format("passed over {} in {}, such as {}: {}",
                            counted(std::count_if(first, files.end(), is_such), noun), folder.string(),
                            first->lexically_relative(folder).string(), reason));
}

void warn_of_rest(const Path& folder, const std::vector<Path>& rest, bool wants_text, Reporter& reporter) {
  const auto is_other_photo = [](const Path& file) { return !is_raw_array(file) && is_any_photo(file); };
  const auto is_broken = [](const Path& file) { return !is_present(file); };
  constexpr const char* kBesideOthers = "the folder has other inputs, so name these one by one to have them read";
  warn_of(folder, rest, is_other_photo, "photo",
          fmt::format("only {} are read, under names such as .jpg and .png", kPhotoFormats), reporter);
  warn_of(folder, rest, is_raw_array, "raw file", kBesideOthers, reporter);
  if (wants_text) warn_of(folder, rest, is_text_file, "text", kBesideOthers, reporter);
  warn_of(folder, rest, is_broken, "link", "nothing is at the other end", reporter);
}

std::vector<Path> inputs_below(const Path& folder, const FolderSearch& search) {
  std::vector<Path> files = files_below(folder);
  if (is_present(search.results))
    lies_in(folder, search.results) ? drop_results(files) : drop_folder_of_results(search.results, files);
  std::vector<Path> inputs;
  const auto take = [&](const auto& wanted) {
    if (!inputs.empty()) return;
    std::ranges::copy_if(files, std::back_inserter(inputs), wanted);
    std::erase_if(files, wanted);
  };
  take(is_photo_or_array);
  take(is_raw_array);  // Beside photos or arrays they are mostly copies of those, made for qnn-net-run.
  if (search.texts) take(is_text_file);
  if (search.reporter != nullptr) warn_of_rest(folder, files, search.texts, *search.reporter);
  if (inputs.empty()) {
    fail("the folder {} holds {}no photos ({}) and no arrays (.npy, .npz, .raw)", folder.string(),
         search.texts ? "no text (.txt, .md), " : "", kPhotoFormats);
  }
  return inputs;
}

}  // namespace

bool is_archive(const Path& path) { return extension_of(path) == ".npz"; }
bool is_raw(const Path& path) { return extension_of(path) == ".raw" || is_input_list(path); }
bool holds_arrays(const Path& path) { return extension_of(path) == ".npy" || is_archive(path) || is_raw(path); }

std::vector<Path> list_input_files(const std::vector<Path>& arguments, const FolderSearch& search) {
  std::vector<Path> files;
  for (const Path& argument : arguments) {
    std::error_code error;
    const fs::file_status status = fs::status(argument, error);
    if (error) fail("cannot read {}: {}", argument.string(), error.message());
    const bool is_folder = is_directory(status) && !is_unpacked_archive(argument);
    std::ranges::copy(is_folder ? inputs_below(argument, search) : std::vector{argument}, std::back_inserter(files));
  }
  return files;
}

}  // namespace hexport
