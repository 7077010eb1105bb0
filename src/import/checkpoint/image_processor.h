#pragma once

#include "import/checkpoint/checkpoint.h"
#include "import/source_model.h"

namespace hexport {

/// Transformers' image processors. A checkpoint's file states only what differs from its processor's defaults.
enum class ImageProcessor : uint8_t { kVit, kBit, kDinov3, kConvNext };

/// The checkpoint's own preprocessing, or that at the size which the options ask for. `usual` is the architecture's
/// processor, for a file that names none.
Preprocessing read_preprocessing(Checkpoint& checkpoint, ImageProcessor usual, const ImportOptions& options);

/// The same for one of timm's checkpoints, whose configuration holds its preprocessing.
Preprocessing read_timm_preprocessing(const Settings& config, const ImportOptions& options);

}  // namespace hexport
