#pragma once

#include "import/source_model.h"
#include "platform/file.h"

namespace hexport {

/// Fails if the file is malformed or the options do not fit it. What merely cannot be imported becomes an obstacle, or
/// a custom op.
SourceModel import_onnx(const Path& path, const ImportOptions& options, Reporter& reporter);

}  // namespace hexport
