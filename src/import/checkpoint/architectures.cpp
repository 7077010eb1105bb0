#include "import/checkpoint/architectures.h"

#include "support/text.h"

namespace hexport {
namespace {

struct Architecture {
  std::string_view model_type;
  SourceModel (*import)(Checkpoint&, const ImportOptions&);
};

constexpr Architecture kArchitectures[] = {
    {"dinov3_vit", import_dinov3},
    {"dinov2", import_dinov2},
    {"dinov2_with_registers", import_dinov2},
    {"vit", import_vit},
};

}  // namespace

SourceModel import_checkpoint(Checkpoint& checkpoint, const ImportOptions& options) {
  const auto model_type = checkpoint.config().get<std::string>("model_type", "");
  std::vector<std::string> known;
  for (const Architecture& architecture : kArchitectures) {
    known.emplace_back(architecture.model_type);
    if (architecture.model_type != model_type) continue;
    SourceModel model = architecture.import(checkpoint, options);
    model.architecture = model_type;
    return model;
  }
  fail("{} has the architecture '{}' (its model_type), which hexport does not know\n  it knows {}", checkpoint.name(),
       model_type, join(known));
}

}  // namespace hexport
