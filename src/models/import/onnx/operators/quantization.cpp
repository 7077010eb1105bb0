#include "core/ops/cast.h"
#include "models/import/onnx/operators/algebra.h"

namespace hexport::onnx {
namespace {

/// A scale or a zero point as f32 that broadcasts over x: one for all, one for each entry of an axis, or one for each
/// block along it.
Value spread_parameter(const Operation& op, size_t index) {
  const Value x = op.input(0), parameter = cast(op.input(index), DType::kF32);
  if (parameter.shape().count() == 1) return reshape(parameter, {});
  const int axis = op.axis(1);
  if (op.integer("block_size", 0) == 0) return along(parameter, axis, x.rank());
  const int64_t block = op.extent("block_size");
  return gather(parameter, axis, tabulate(op.graph, {x.shape()[axis]}, [&](const Dims& at) { return at[0] / block; }));
}

/// The node's parameters, if they are constants that an Encoding can hold.
Encoding encoding_of(const Operation& op, DType dtype) {
  const Value zero_point = op.optional(2);
  if (size_of(dtype) > 2 || !op.input(1).is_constant() || (zero_point && !zero_point.is_constant())) return {};
  const std::vector<float> scales = op.known_floats(1);
  const Integers zeros = zero_point ? op.known_integers(2) : Integers{0};
  if (op.integer("block_size", 0) != 0 || scales.empty() || zeros.empty()) return {};
  if (std::ranges::min(scales) <= 0 || std::ranges::min(zeros) != std::ranges::max(zeros)) return {};
  if (scales.size() > 1 && std::ssize(scales) != op.input(0).shape()[op.axis(1)]) return {};
  return {dtype, scales, static_cast<int32_t>(zeros[0])};
}

Value import_quantize_linear(Operation& op) {
  const int64_t named = op.integer("output_dtype", 0);
  const DType dtype = op.optional(2) ? op.input(2).type().dtype : named != 0 ? require_dtype(named) : DType::kU8;
  const Value x = cast(op.input(0), DType::kF32);
  const Encoding encoding = encoding_of(op, dtype);
  if (encoding && !encoding.per_channel()) return add_op(Quantize{dtype, encoding.scale(), encoding.zero_point}, {x});
  const Value steps = unary(kRound, x / spread_parameter(op, 1));
  return add_op(Quantize{dtype}, {op.optional(2) ? steps + spread_parameter(op, 2) : steps});
}

Value import_dequantize_linear(Operation& op) {
  const Value codes = op.input(0);
  const Encoding encoding = encoding_of(op, codes.type().dtype);
  Value values;
  if (encoding && !encoding.per_channel()) {
    values = add_op(Dequantize{encoding.scale(), encoding.zero_point}, {codes});
  } else {
    const Value steps = cast(codes, DType::kF32);
    values = (op.optional(2) ? steps - spread_parameter(op, 2) : steps) * spread_parameter(op, 1);
  }
  if (encoding && codes.is_constant())
    op.constants.remember(values, {codes.tensor(), encoding, encoding.per_channel() ? op.axis(1) : 0});
  return values;
}

}  // namespace

const Operators kQuantizationOperators = {
    {"DequantizeLinear", import_dequantize_linear},
    {"QuantizeLinear", import_quantize_linear},
    // ONNX Runtime's quantizer writes these for 16 bits before opset 21.
    {"com.microsoft.DequantizeLinear", import_dequantize_linear},
    {"com.microsoft.QuantizeLinear", import_quantize_linear},
};

}  // namespace hexport::onnx
