#pragma once

#include <vector>

#include "platform/file.h"
#include "support/tensor.h"

namespace hexport {

/// Reads a NumPy array with the element type that it was saved in, as a row-major tensor in this machine's byte order.
/// The tensor refers to the mapped file where that needs no change.
Tensor read_npy(const Path& path);

/// Reads the arrays that `numpy.savez` or `numpy.savez_compressed` wrote, in their order.
std::vector<NamedTensor> read_npz(const Path& path);

/// NumPy has no bf16: convert that first.
void write_npy(const Path& path, View array);

}  // namespace hexport
