#pragma once

#include <map>
#include <string>

#include "support/common/tensor.h"
#include "support/platform/file.h"

namespace hexport {

/// The tensors refer to the mapped file, and need not be aligned: read their elements through `Tensor::to`.
std::map<std::string, Tensor> read_safetensors(const Path& path);

}  // namespace hexport
