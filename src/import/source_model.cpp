#include "import/source_model.h"

#include "import/checkpoint/architectures.h"
#include "import/onnx/import.h"
#include "support/text.h"

namespace hexport {

SourceModel import_model(const std::string& model, const ImportOptions& options, Reporter& reporter) {
  std::error_code ignored;
  if (std::filesystem::is_regular_file(model, ignored)) return import_onnx(model, options, reporter);
  if (lower_case(model).ends_with(".onnx") && !std::filesystem::exists(model, ignored))
    fail("cannot read {}: there is no such file", model);

  if (!options.shapes.empty() || !options.mean.empty() || !options.std.empty() || !options.resize.empty()) {
    throw UsageError(
        "--shape, --mean, --std and --resize are for ONNX models\n  a checkpoint has its own preprocessing, and takes "
        "--size");
  }
  Checkpoint checkpoint(model, reporter);
  SourceModel source = import_checkpoint(checkpoint, options);
  source.graph = source.graph.pruned();
  return source;
}

}  // namespace hexport
