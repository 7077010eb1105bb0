#pragma once

#include "support/common/tensor.h"
#include "support/platform/file.h"

namespace hexport {

/// A file of embeddings: an .npy of floats, or any other with bare little-endian rows of this type.
struct EmbeddingsFile {
  Path path;
  DType dtype = DType::kF32;
  float scale = 1;  ///< real = (stored + offset) * scale.
  float offset = 0;
  Tensor array;  ///< In place of what the file holds.

  /// "FILE", or "FILE,TYPE,SCALE,OFFSET", as `genie-t2t-run` takes it. Floats need no scale or offset.
  static EmbeddingsFile parse(const std::string& argument);

  /// Floats [rows, width].
  Tensor read(int64_t width) const;
};

}  // namespace hexport
