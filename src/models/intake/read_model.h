#pragma once

#include "compiler/model/model.h"
#include "compiler/pipeline/options.h"

namespace hexport {

/// Imports and simplifies any model. A decoder comes from its checkpoint, or from an ONNX export once it has been shown
/// to compute what that file does. Throws a UsageError for options that are not for its kind.
Model read_model(const ModelOptions& options, Reporter& reporter);

/// The same as one network with no cache, at each of its sizes. Of a vision-language model, that is the encoder.
Model read_network(const ModelOptions& options, Reporter& reporter);

}  // namespace hexport
