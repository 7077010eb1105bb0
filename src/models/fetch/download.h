#pragma once

#include "models/fetch/http.h"
#include "support/platform/file.h"

namespace hexport {

struct Download {
  std::string name;  ///< What progress and errors call it.
  http::Request request;
  uint64_t size = 0;
  std::string hash;  ///< The hub's ETag.
};

/// Downloads to `path`, which appears once its size and checksum are right. Until then the bytes gather in
/// `path`.incomplete, from which a later call resumes. The caller keeps other processes away from both.
/// Returns the response that made it give up, if one did.
[[nodiscard]] std::optional<http::Response> download_to(const Path& path, const Download& download, Reporter& reporter);

}  // namespace hexport
