#pragma once

#include "compiler/model/import_options.h"
#include "compiler/model/model.h"
#include "models/import/onnx/model.h"

namespace hexport::onnx {

/// Takes a model's task, labels and preprocessing from the metadata of Ultralytics' exporter, if it has that. Any
/// preprocessing that the user gave stays.
void read_ultralytics_metadata(const Model& model, const ImportOptions& options, Component& network);

}  // namespace hexport::onnx
