#pragma once

#include "compiler/model/model.h"
#include "models/import/import_model.h"

namespace hexport::api {

/// A decoder from its checkpoint, or from an ONNX export once it has been shown to compute what that file does. Nothing
/// for any other kind of model, which an ONNX file with pinned shapes is, and a vision-language model whose
/// encoder's output is asked for.
std::optional<Model> read_decoder(const std::string& model, const ImportOptions& options, Reporter& reporter);

}  // namespace hexport::api
