#include "import/source_model.h"

#include "import/checkpoint/architectures.h"

namespace hexport {

SourceModel import_model(const std::string& model, const ImportOptions& options, Reporter& reporter) {
  Checkpoint checkpoint(model, reporter);
  SourceModel source = import_checkpoint(checkpoint, options);
  source.graph = source.graph.pruned();
  return source;
}

}  // namespace hexport
