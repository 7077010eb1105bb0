#pragma once

#include "models/import/import_model.h"
#include "support/platform/file.h"

namespace hexport {

/// Fails if the file is malformed or the options do not fit it. What merely cannot be imported becomes an obstacle, or
/// a custom op.
Component import_onnx(const Path& path, const ImportOptions& options, Reporter& reporter);

}  // namespace hexport
