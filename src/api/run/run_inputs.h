#pragma once

#include "api/run/run.h"

namespace hexport::api {

/// One of the things that a run is given.
struct RunInput {
  Path path;                       ///< Empty for the texts of the command line.
  std::vector<std::string> texts;  ///< If it is text, for an encoder.

  /// What its results' folder is named after. Here a .txt is no input list.
  Path name() const { return texts.empty() ? path : Path(path.empty() ? "text" : path).replace_extension(".lines"); }
};

/// With each folder's files in its place. Texts are inputs themselves, unless there are photos to match them with:
/// they are then left in `options`, and otherwise taken from it.
std::vector<RunInput> list_run_inputs(const BundleFile& file, const std::vector<Path>& arguments, const Path& output,
                                      PredictOptions& options, Reporter& reporter);

}  // namespace hexport::api
