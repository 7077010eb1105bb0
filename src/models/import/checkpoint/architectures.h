#pragma once

#include "models/import/checkpoint/checkpoint.h"
#include "models/import/import_model.h"

namespace hexport {

/// Imports by the configuration's `model_type`, or timm's `architecture`. An unknown one is refused before any weights
/// are fetched.
SourceModel import_checkpoint(Checkpoint& checkpoint, const ImportOptions& options);

/// Refuses just what that would, by the configuration alone.
void check_architecture_is_known(const Checkpoint& checkpoint);

SourceModel import_dinov2(Checkpoint& checkpoint, const ImportOptions& options);
SourceModel import_dinov3(Checkpoint& checkpoint, const ImportOptions& options);
SourceModel import_dinov3_convnext(Checkpoint& checkpoint, const ImportOptions& options);

/// The encoder and the connector of Idefics3 or SmolVLM: one tile in, and its embeddings for the decoder out.
SourceModel import_idefics3(Checkpoint& checkpoint, const ImportOptions& options);

SourceModel import_resnet(Checkpoint& checkpoint, const ImportOptions& options);
SourceModel import_timm_dinov3(Checkpoint& checkpoint, const ImportOptions& options);
SourceModel import_timm_resnet(Checkpoint& checkpoint, const ImportOptions& options);
SourceModel import_vit(Checkpoint& checkpoint, const ImportOptions& options);

}  // namespace hexport
