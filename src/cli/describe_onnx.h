#pragma once

#include "platform/file.h"
#include "runner/console.h"

namespace hexport::cli {

/// What `inspect` says of an ONNX file.
Answer describe_onnx_file(const Path& path);

}  // namespace hexport::cli
