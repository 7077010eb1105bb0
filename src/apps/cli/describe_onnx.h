#pragma once

#include "apps/runner/console.h"
#include "support/platform/file.h"

namespace hexport::cli {

/// What `inspect` says of an ONNX file.
Answer describe_onnx_file(const Path& path);

}  // namespace hexport::cli
