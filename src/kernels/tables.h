#pragma once

#include "kernels/kernels.h"

namespace hexport {

// Each is defined by one source file, which alone is compiled with those instructions.
namespace portable {
extern const Kernels kKernels;
}
namespace avx2 {
extern const Kernels kKernels;
}
namespace avx512_vnni {
extern const Kernels kKernels;
}

}  // namespace hexport
