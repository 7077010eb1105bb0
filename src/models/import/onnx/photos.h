#pragma once

// What lets an ONNX model take photos and give pictures.

#include "models/import/import_model.h"
#include "models/import/onnx/model.h"

namespace hexport::onnx {

/// 2 for an image [n, channels, height, width], 1 for one that is channel-last, and none for any other input.
std::optional<int> height_axis(const ValueInfo& input);

/// None unless the options ask for it.
std::optional<Preprocessing> preprocessing_for(const std::vector<Type>& inputs, const ImportOptions& options);

/// The outputs that are evidently a vision transformer's tokens.
std::map<std::string, PatchGrid> find_patch_grids(Graph& graph);

}  // namespace hexport::onnx
