#include "support/arrays/safetensors.h"

#include "fuzz/scratch.h"
#include "fuzz/targets.h"

namespace hexport::fuzz {

void try_safetensors(std::string_view input) {
  static const Scratch scratch;
  for (const auto& [name, tensor] : read_safetensors(scratch.write("x.safetensors", input))) tensor.to(DType::kF64);
}

}  // namespace hexport::fuzz
