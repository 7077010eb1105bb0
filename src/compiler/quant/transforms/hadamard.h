#pragma once

#include "support/common/tensor.h"

namespace hexport {

/// An orthogonal matrix [size, size] whose entries, where they are not zero, all have one magnitude, so that it spreads
/// a channel evenly and quantizes exactly. It is a Hadamard matrix with scrambled signs for every usual width (a power
/// of two times 1, 12, 20, 44, 60, 72...), and otherwise has such blocks along its diagonal.
Tensor hadamard(int64_t size);

/// That matrix, slightly bent so that it leaves a row of equal numbers as it is, and so commutes with LayerNorm.
Tensor hadamard_keeping_means(int64_t size);

}  // namespace hexport
