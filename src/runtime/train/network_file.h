#pragma once

#include <string>

#include "runtime/train/fit.h"
#include "runtime/train/scaling.h"
#include "support/platform/file.h"

namespace hexport {

/// The name of a fitted network's graph, which tells it from hexport's other ONNX files.
inline constexpr const char* kFittedGraph = "fit";

/// Fails if the path holds anything but an earlier fitted network.
void refuse_to_replace_with_network(const Path& path);

namespace train {

/// An ONNX file for batches of examples of this shape, with the options' labels and metadata. `scaling` may be empty.
std::string to_onnx(const ExplicitScaling& scaling, const Layers& layers, const Shape& example,
                    const FitOptions& options);

}  // namespace train
}  // namespace hexport
