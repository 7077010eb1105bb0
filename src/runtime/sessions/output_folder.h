#pragma once

#include <map>
#include <set>

#include "core/base/function_ref.h"
#include "runtime/sessions/input_file.h"
#include "runtime/sessions/result_files.h"

namespace hexport {

/// The folder for each input's results: its stem. If any two inputs have the same, as cat/0.jpg and dog/0.jpg do, its
/// own folder's name comes before that. Fails if two would still share one.
std::map<Path, Path> result_names(const std::vector<Path>& inputs);

/// How many folders an input's results take: one for each sample, or for each line of a list.
size_t count_results(const InputFile& input, const Signature& signature);

/// Where a run's results go: ROOT/<input>/<tensor>.npy, with a numbered folder between for each of several samples.
/// Those of an input list go where qnn-net-run puts them, ROOT/Result_<line>/<tensor>.raw, and those of a camera to
/// ROOT/<frame>/<tensor>.npy. An empty path stands for the camera.
class OutputFolder {
 public:
  /// It touches nothing yet. Fails if two inputs would share a folder, or two outputs a file.
  OutputFolder(Path root, const std::vector<Path>& inputs, const BundleFile& bundle, const ResultOptions& options);

  const ResultFiles& files_of(const Path& input) const;

  /// Fails if an input's results would overwrite an input, or anything but earlier results. Its samples are only
  /// counted if that depends on their number.
  void claim(const Path& input, FunctionRef<size_t()> samples) const;

  /// Removes this model's earlier results for an input, but for those that the new ones replace.
  void remove_stale(const Path& input, size_t samples) const;

  /// Makes the folder of one sample.
  Path make(const Path& input, size_t sample, size_t samples) const;

 private:
  Path folder_of(const Path& input, size_t sample, size_t samples) const;

  /// The folders that are there for any of an input's samples, each with that sample's number.
  std::vector<std::pair<Path, size_t>> existing_folders(const Path& input) const;

  bool is_input(const Path& path) const;
  bool may_replace(const Path& path, const ResultFile& file) const;

  Path root_;
  std::map<Path, Path> names_;
  ResultFiles arrays_;
  std::optional<ResultFiles> raw_;  // If there is a list.
  std::set<Path> inputs_;           // With their links followed, and with the files that lists name.
  bool holds_inputs_ = false;
};

}  // namespace hexport
