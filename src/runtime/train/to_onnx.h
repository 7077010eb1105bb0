#pragma once

#include <string>

#include "runtime/train/fit.h"
#include "runtime/train/scaling.h"

namespace hexport::train {

/// An ONNX file for batches of examples of this shape, with the options' labels and metadata. `scaling` may be empty.
std::string to_onnx(const ExplicitScaling& scaling, const Layers& layers, const Shape& example,
                    const FitOptions& options);

}  // namespace hexport::train
