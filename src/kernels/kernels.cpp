#include "kernels/kernels.h"

namespace hexport {

const Kernels& kernels_for(Isa isa) {
  static constexpr Kernels kTables[] = {{Isa::kScalar}, {Isa::kAvx2}, {Isa::kAvx512Vnni}};
  return kTables[static_cast<size_t>(isa)];
}

}  // namespace hexport
