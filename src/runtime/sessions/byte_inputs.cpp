#include "runtime/sessions/byte_inputs.h"

#include "runtime/sessions/byte_guards.h"
#include "support/platform/cpu.h"

namespace hexport {

void ByteInput::encode(Span<const float> values, std::byte* codes) const {
  const float low = -static_cast<float>(encoding.zero_point) * encoding.scale;
  check_fits_bytes("the input '" + name + "'", low, low + UINT8_MAX * encoding.scale, values);
  kernels_for(best_isa()).encode_bytes(values.data(), std::ssize(values), encoding, codes);
}

std::map<size_t, ByteInput> find_byte_inputs(const stored::Graph& program) {
  std::map<size_t, ByteInput> inputs;
  for (size_t index = 0; const stored::Node* node : *program.nodes()) {
    if (node->role() != stored::Role::Input) continue;
    const stored::Encoding* encoding = node->encoding();
    if (DType{node->dtype()} == DType::kU8 && encoding != nullptr && encoding->scales()->size() == 1) {
      const int32_t zero_point = std::clamp<int32_t>(encoding->zero_point(), 0, UINT8_MAX);
      inputs[index] = {node->name()->str(), {encoding->scales()->Get(0), zero_point, false}};
    }
    ++index;
  }
  return inputs;
}

}  // namespace hexport
