#pragma once

#include "platform/file.h"
#include "support/tensor.h"

namespace hexport {

/// Reads a NumPy array with the element type that it was saved in, as a row-major tensor in this machine's byte order.
/// The tensor refers to the mapped file where that needs no change.
Tensor read_npy(const Path& path);

/// The same from memory. `source` is what errors call it.
Tensor parse_npy(const Bytes& file, std::string_view source);

/// NumPy has no bf16: convert that first.
void write_npy(const Path& path, View array);

}  // namespace hexport
