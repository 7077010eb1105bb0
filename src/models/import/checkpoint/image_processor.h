#pragma once

#include "models/import/checkpoint/checkpoint.h"
#include "models/import/import_model.h"
#include "tasks/vision/tiles.h"

namespace hexport {

/// Transformers' image processors. A checkpoint's file states only what differs from its processor's defaults.
enum class ImageProcessor : uint8_t {
  kVit,
  kBit,
  kDinov3,
  kConvNext,
  kClip,
  kSiglip,
  kDetr,
  kRtDetr,
  kDpt,
  kSegformer
};

/// The checkpoint's own preprocessing, or that at the size which the options ask for. `usual` is the architecture's
/// processor, for a file that names none.
Preprocessing read_preprocessing(Checkpoint& checkpoint, ImageProcessor usual, const ImportOptions& options);

/// The same for one of timm's checkpoints, whose configuration holds its preprocessing.
Preprocessing read_timm_preprocessing(const Settings& config, const ImportOptions& options);

/// How the processor of Idefics3 or SmolVLM cuts a photo into tiles.
Tiling read_tiling(Checkpoint& checkpoint);

/// What that processor then does to each tile. A photo of another size is stretched to be one.
Preprocessing read_tile_preprocessing(Checkpoint& checkpoint);

}  // namespace hexport
