#include "core/kernels/scalar.h"

#include "core/kernels/tables.h"

namespace hexport::portable {

const Kernels& kernels() { return kKernels; }

}  // namespace hexport::portable
