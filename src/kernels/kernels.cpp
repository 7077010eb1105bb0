#include "kernels/kernels.h"

#include "kernels/tables.h"

namespace hexport {

const char* name_of(Activation activation) {
  constexpr const char* kNames[] = {"none", "relu", "gelu", "gelu_tanh", "silu", "sigmoid", "tanh", "exp"};
  static_assert(std::size(kNames) == static_cast<size_t>(Activation::kCount));
  return kNames[static_cast<size_t>(activation)];
}

const Kernels& kernels_for(Isa isa) {
  switch (isa) {
#ifdef __x86_64__
    case Isa::kAvx2: return avx2::kernels();
    case Isa::kAvx512Vnni: return avx512_vnni::kernels();
#endif
    default: return portable::kernels();
  }
}

}  // namespace hexport
