#include "support/arrays/npy.h"

#include "fuzz/targets.h"

namespace hexport::fuzz {

void try_npy(std::string_view input) { parse_npy(Bytes::copy_of(bytes_of(input)), "x.npy").to(DType::kF64); }

}  // namespace hexport::fuzz
