#pragma once

#include "support/arrays/npy.h"

namespace hexport {

/// Reads the arrays that `numpy.savez` or `numpy.savez_compressed` wrote, in their order.
std::vector<NamedTensor> read_npz(const Path& path);

}  // namespace hexport
