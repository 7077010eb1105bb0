#pragma once

#include "models/import/checkpoint/checkpoint.h"
#include "models/import/import_model.h"

namespace hexport {

/// Imports by the configuration's `model_type`, or timm's `architecture`. An unknown one is refused before any weights
/// are fetched.
Component import_checkpoint(Checkpoint& checkpoint, const ImportOptions& options);

/// Whether the checkpoint has a decoder beside the encoder that `import_checkpoint` gives. Refuses what that
/// would.
bool is_vision_language_model(const Checkpoint& checkpoint);

/// For a checkpoint of a known family that hexport cannot follow. `known` says what it can.
[[noreturn]] void refuse_variant(const Settings& config, std::string_view known);

/// For a family that has no `--layers`.
void refuse_layers(const Checkpoint& checkpoint, const ImportOptions& options);

/// The stages, from 1, that the configuration of one of Transformers' backbones gives out.
std::vector<int32_t> backbone_outputs(const Settings& config);

Component import_bert(Checkpoint& checkpoint, const ImportOptions& options);
Component import_clip(Checkpoint& checkpoint, const ImportOptions& options);
Component import_detr(Checkpoint& checkpoint, const ImportOptions& options);
Component import_dinov2(Checkpoint& checkpoint, const ImportOptions& options);
Component import_dinov3(Checkpoint& checkpoint, const ImportOptions& options);
Component import_dinov3_convnext(Checkpoint& checkpoint, const ImportOptions& options);
Component import_dpt(Checkpoint& checkpoint, const ImportOptions& options);

/// FastVLM's encoder and its projector: one photo in, and its embeddings for the decoder out.
Component import_fast_vlm(Checkpoint& checkpoint, const ImportOptions& options);

/// The encoder and the connector of Idefics3 or SmolVLM: one tile in, and its embeddings for the decoder out.
Component import_idefics3(Checkpoint& checkpoint, const ImportOptions& options);

Component import_resnet(Checkpoint& checkpoint, const ImportOptions& options);
Component import_rt_detr(Checkpoint& checkpoint, const ImportOptions& options);
Component import_segformer(Checkpoint& checkpoint, const ImportOptions& options);
Component import_timm_dinov3(Checkpoint& checkpoint, const ImportOptions& options);
Component import_timm_resnet(Checkpoint& checkpoint, const ImportOptions& options);
Component import_vit(Checkpoint& checkpoint, const ImportOptions& options);

}  // namespace hexport
