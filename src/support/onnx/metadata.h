#pragma once

// The keys under which `fit` tells `compile` about a network, in ONNX's metadata_props.

#include <string>

namespace hexport::metadata {

/// The output of a backbone that a head's one input stands for, and that backbone's name.
inline constexpr const char* kFeature = "hexport.feature";
inline constexpr const char* kBackbone = "hexport.backbone";

/// Present if the head takes each patch of that output, and so gives a mask.
inline constexpr const char* kMasks = "hexport.masks";

/// A class's name. Each has a key of its own, so that names need no escaping.
inline std::string label_key(size_t index) { return "hexport.label." + std::to_string(index); }

}  // namespace hexport::metadata
