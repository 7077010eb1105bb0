#pragma once

#include "compiler/bundle/bundle_writer.h"

namespace hexport {

/// How quantized stages become context binaries: one for each part, with a graph in it for each variant.
struct ContextPlan {
  qnn::CompileOptions options;
  int64_t context = 0;
  std::vector<int64_t> variants;  ///< The tokens that each takes.
  std::vector<int32_t> part_ends;
  Path beside;  ///< If given, finished contexts wait on disk, in its folder.
};

/// Adds an entry for each variant, and what they call.
void add_npu_entries(Span<const Graph> stages, const ContextPlan& plan, BundleContents& contents, Reporter& reporter);

}  // namespace hexport
