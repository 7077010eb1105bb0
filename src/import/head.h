#pragma once

// A head is an ONNX model whose inputs are named after the outputs of a backbone: `ImportOptions::head`.

#include "import/source_model.h"

namespace hexport {

/// The options, with the layers that the head reads as `layer_N` among their own.
ImportOptions with_layers_of_head(ImportOptions options);

/// One model, with the backbone's inputs and the head's outputs. A head's input of four axes that names tokens with a
/// PatchGrid gets their patches as [1, channels, rows, columns].
SourceModel join_head(SourceModel backbone, const ImportOptions& options, Reporter& reporter);

}  // namespace hexport
