#include "import/source_model.h"

#include "import/checkpoint/architectures.h"
#include "import/head.h"
#include "import/onnx/import.h"
#include "support/text.h"

namespace hexport {
namespace {

SourceModel import_backbone(const std::string& model, const ImportOptions& options, Reporter& reporter) {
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
  SourceModel source = import_checkpoint(checkpoint, with_layers_of_head(options));
  source.graph = source.graph.pruned();
  return source;
}

}  // namespace

SourceModel import_model(const std::string& model, const ImportOptions& options, Reporter& reporter) {
  SourceModel backbone = import_backbone(model, options, reporter);
  if (options.head.empty()) return backbone;
  return join_head(std::move(backbone), options, reporter);
}

}  // namespace hexport
