#include "core/ops/cast.h"

#include <limits>

#include "core/base/convert.h"

namespace hexport {
namespace {

Status check_codes(DType dtype, float scale, int64_t zero_point) {
  HEXPORT_REQUIRE(is_integer(dtype) && size_of(dtype) <= 2, "codes must be integers of 8 or 16 bits");
  HEXPORT_REQUIRE(scale > 0 && zero_point >= INT16_MIN && zero_point <= UINT16_MAX, "the encoding is malformed");
  return {};
}

template <class Visit>
void with_code_type(DType dtype, const Visit& visit) {
  switch (dtype) {
    case DType::kI8: return visit(int8_t{});
    case DType::kU8: return visit(uint8_t{});
    case DType::kI16: return visit(int16_t{});
    default: return visit(uint16_t{});
  }
}

}  // namespace

Result<Type> Cast::infer(Inputs in) const {
  HEXPORT_TRY(in.expect(1));
  return Type{dtype, in[0].shape};
}

void Cast::reference(Inputs in, MutableView out) const { convert(in[0], out); }

Result<Type> Quantize::infer(Inputs in) const {
  HEXPORT_TRY(in.expect_floats(1));
  HEXPORT_TRY(check_codes(dtype, scale, zero_point));
  return Type{dtype, in[0].shape};
}

void Quantize::reference(Inputs in, MutableView out) const {
  with_code_type(dtype, [&]<class Code>(Code) {
    const auto lowest = static_cast<float>(std::numeric_limits<Code>::min() - zero_point);
    const auto highest = static_cast<float>(std::numeric_limits<Code>::max() - zero_point);
    std::transform(in[0].as<float>(), in[0].as<float>() + out.count(), out.as<Code>(), [=, *this](float x) {
      // In this order NaN becomes the lowest code.
      const float steps = round_to_even(std::min(highest, std::max(lowest, x / scale)));
      return static_cast<Code>(static_cast<int32_t>(steps) + zero_point);
    });
  });
}

Result<Type> Dequantize::infer(Inputs in) const {
  HEXPORT_TRY(in.expect(1));
  HEXPORT_TRY(check_codes(in[0].dtype, scale, zero_point));
  return Type{DType::kF32, in[0].shape};
}

void Dequantize::reference(Inputs in, MutableView out) const {
  with_code_type(in[0].dtype, [&]<class Code>(Code) {
    std::transform(in[0].as<Code>(), in[0].as<Code>() + out.count(), out.as<float>(),
                   [*this](Code code) { return static_cast<float>(code - static_cast<int32_t>(zero_point)) * scale; });
  });
}

}  // namespace hexport
