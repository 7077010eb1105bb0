#include "core/kernels/kernels.h"

#include "core/kernels/tables.h"

namespace hexport {

const char* name_of(Activation::Function function) {
  constexpr const char* kNames[] = {"none",    "relu", "gelu", "gelu_tanh",  "silu",
                                    "sigmoid", "tanh", "exp",  "hard_swish", "clip"};
  static_assert(std::size(kNames) == static_cast<size_t>(Activation::Function::kCount));
  return kNames[static_cast<size_t>(function)];
}

RowScale scale_for(const Extremes& values) {
  return values.finite ? row_scale_for(values.low, values.high) : RowScale{__builtin_nanf(""), 0};
}

const Kernels& kernels_for(Isa isa) {
  switch (isa) {
#ifdef __x86_64__
    case Isa::kAvx2: return avx2::kernels();
    case Isa::kAvxVnni: return avx_vnni::kernels();
    case Isa::kAvx512Vnni: return avx512_vnni::kernels();
#elif defined(__aarch64__)
    case Isa::kNeon: return arm::neon_kernels();
    case Isa::kDotProduct: return arm::dot_product_kernels();
    case Isa::kI8mm: return arm::i8mm_kernels();
#endif
    default: return portable::kernels();
  }
}

}  // namespace hexport
