#pragma once

#include "cli/console.h"
#include "platform/file.h"

namespace hexport::cli {

/// What `inspect` says of an ONNX file.
Answer describe_onnx_file(const Path& path);

}  // namespace hexport::cli
