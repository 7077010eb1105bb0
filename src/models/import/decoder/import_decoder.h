#pragma once

#include <map>
#include <optional>

#include "compiler/model/model.h"
#include "support/common/reporter.h"

namespace hexport {

class Settings;

/// Completes a described model with weights that have Transformers' names, and the shapes that its config implies.
void take_decoder_weights(const Settings& config, std::map<std::string, Tensor> weights, Model& model,
                          Reporter& reporter);

/// `model` is as for `import_model`. Nothing, before any weights are fetched, if it is another kind of model
/// that hexport knows.
std::optional<Model> import_decoder(const std::string& model, Reporter& reporter);

}  // namespace hexport
