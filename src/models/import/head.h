#pragma once

// A head is an ONNX model whose inputs are named after the outputs of a backbone: `ImportOptions::head`. One
// that `fit` made has a single input, and names the output in its metadata.

#include "models/import/import_model.h"

namespace hexport {

/// The output that `fit` learns from unless it is told another.
std::string default_feature(const Component& backbone);

/// An output as the one row that a fitted head takes: of tokens, the class token or else the patches' mean; of anything
/// else, all of it. None if there is no such output.
Value feature_row(Component& backbone, const std::string& output);

/// An output's patches or pixels, as [batch, rows, columns, channels]. None if there is no such output.
Value feature_map(Component& backbone, const std::string& output);

/// If `output` is `layer_N`, asks for that layer.
void add_layer_of(std::string_view output, ImportOptions& options);

/// The options, with the layers that the head reads as `layer_N` among their own.
ImportOptions with_layers_of_head(ImportOptions options);

/// One model, with the backbone's inputs and the head's outputs. A head's input of four axes that names tokens with a
/// PatchGrid gets their patches as [1, channels, rows, columns].
Component join_head(Component backbone, const ImportOptions& options, Reporter& reporter);

}  // namespace hexport
