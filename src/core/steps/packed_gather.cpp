#include "core/steps/packed_gather.h"

#include "core/steps/packed_operands.h"

namespace hexport {

Result<Type> PackedGather::infer(Inputs in) const {
  using namespace packed_input;
  HEXPORT_TRY(in.expect(2, 1));
  HEXPORT_REQUIRE(in[kX].dtype == DType::kI32 && in[kX].rank() < kMaxRank,
                  "the indices must be i32, with an axis to spare");
  // Nothing is multiplied here, so the weights need not be read to see whether they are bounded.
  const View operands[] = {in[kX], {Type(in[kPanels])}, in[kScales]};
  HEXPORT_TRY(check_operands(Span<const View>(operands), {columns}, depth, 1));
  return Type{DType::kF32, in[kX].shape + Dims{depth}};
}

void PackedGather::reference(Inputs in, MutableView out) const {
  using namespace packed_input;
  for (int64_t row = 0; row < in[kX].count(); ++row) {
    const int64_t column = in[kX].as<int32_t>()[row];
    float* y = out.as<float>() + row * depth;
    if (column < 0 || column >= columns) {
      std::fill_n(y, depth, 0.0f);
    } else if (const int64_t first = packed_index(in[kPanels], columns, column, 0); is_int8(in)) {
      const int8_t* codes = in[kPanels].as<int8_t>() + first;
      const float scale = in[kScales].as<float>()[column];
      for (int64_t k = 0; k < depth; ++k) {
        const int64_t line = k / kWordBytes;
        y[k] = scale * codes[line * kLineBytes + k % kWordBytes];
      }
    } else {
      for (int64_t k = 0; k < depth; ++k) y[k] = in[kPanels].as<float>()[first + k * kPanelColumns];
    }
  }
}

}  // namespace hexport
