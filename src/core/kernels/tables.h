#pragma once

#include "core/kernels/kernels.h"

namespace hexport {

// Each is defined by one source file, which alone is compiled with those instructions.
namespace portable {
const Kernels& kernels();
}
namespace avx2 {
const Kernels& kernels();
}
namespace avx_vnni {
const Kernels& kernels();
}
namespace avx512_vnni {
const Kernels& kernels();
}
namespace arm {
const Kernels& neon_kernels();
const Kernels& dot_product_kernels();
const Kernels& i8mm_kernels();
}  // namespace arm

}  // namespace hexport
