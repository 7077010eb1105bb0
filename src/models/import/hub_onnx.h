#pragma once

#include <optional>

#include "support/common/failure.h"
#include "support/common/reporter.h"
#include "support/platform/file.h"

namespace hexport {

/// The failure of a model that is no checkpoint that hexport knows. Its repository may yet hold an export.
class UnknownCheckpoint : public Failure {
 public:
  using Failure::Failure;
};

/// Fetches "owner/name/path/file.onnx" or, for "owner/name", that repository's usual ONNX file, with any external data.
/// Nothing for any other text, or for a repository that has no usual file.
std::optional<Path> fetch_onnx(const std::string& model, Reporter& reporter);

}  // namespace hexport
