#pragma once

#include "compiler/pipeline/survey.h"

namespace hexport::api {

struct CheckReport : Survey {
  std::string model, target, precision;
};

/// Finds all that would stop a model from compiling. It needs no data, and writes nothing.
CheckReport check_model(const ModelOptions& options, Reporter& reporter);

}  // namespace hexport::api
