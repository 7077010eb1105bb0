#pragma once

#include "compiler/model/import_options.h"
#include "compiler/pipeline/samples.h"
#include "runtime/train/fit.h"
#include "support/common/reporter.h"

namespace hexport::api {

struct FitRequest {
  Datum data;   ///< The arrays `x` and `y`, or a table; or, with a backbone, a folder of photos for each class.
  Path output;  ///< The ONNX file to write, if any.
  FitOptions options;
  std::string predicted;  ///< The column of a table.

  std::string backbone;  ///< Any model that `compile` takes. It stays as it is.
  std::string feature;   ///< The output of it to learn from; by default `pooler_output`, or else its first.
  Path masks;            ///< A folder with one for each photo, to learn those in place of classes.
  ImportOptions import;  ///< Its size and, for an ONNX model, its preprocessing.
};

struct FittedFiles : FitReport {
  std::vector<std::string> labels;  ///< The folders' names, or the classes in a table.
  std::string backbone, feature;
  Path file;
};

/// Reads the examples, takes them through the backbone if there is one, and fits a network.
FittedFiles fit_network(const FitRequest& request, Reporter& reporter);

}  // namespace hexport::api
