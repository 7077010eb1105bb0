#pragma once

#include "compiler/model/import_options.h"
#include "compiler/model/model.h"
#include "support/common/reporter.h"

namespace hexport {

/// `model` is an ONNX file, a checkpoint's folder, or a checkpoint's id on the Hugging Face Hub.
Component import_model(const std::string& model, const ImportOptions& options, Reporter& reporter);

}  // namespace hexport
