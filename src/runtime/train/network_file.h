#pragma once

#include "support/platform/file.h"

namespace hexport {

/// The name of a fitted network's graph, which tells it from hexport's other ONNX files.
inline constexpr const char* kFittedGraph = "fit";

/// Fails if the path holds anything but an earlier fitted network.
void refuse_to_replace_with_network(const Path& path);

}  // namespace hexport
