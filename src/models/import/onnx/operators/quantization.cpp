#include "models/import/onnx/operators/quantization.h"

#include "core/ops/cast.h"
#include "core/ops/gather.h"
#include "core/ops/pool.h"
#include "models/import/onnx/operators/algebra.h"

namespace hexport::onnx {
namespace {

/// A scale or a zero point as f32 that broadcasts over x.
Value spread_parameter(Value given, Value x, const Quantization& how) {
  const Value parameter = cast(given, DType::kF32);
  if (parameter.shape().count() == 1) return reshape(parameter, {});
  if (how.block == 0 && parameter.rank() > 1 && parameter.rank() == x.rank()) return parameter;
  const int axis = axis_within(how.axis, x.rank());
  if (how.block == 0) return along(parameter, axis, x.rank());
  return gather(parameter, axis,
                tabulate(x.graph(), {x.shape()[axis]}, [&](const Dims& at) { return at[0] / how.block; }));
}

/// The parameters, if they are constants that an Encoding can hold.
Encoding encoding_of(const Operation& op, Value x, const Quantization& how, DType dtype) {
  op.constants.fold();
  if (size_of(dtype) > 2 || how.block != 0 || !how.scale.is_constant() ||
      (how.zero_point && !how.zero_point.is_constant()))
    return {};
  const std::vector<float> scales = elements_of<float>(op.constants.read(how.scale));
  const Integers zeros = how.zero_point ? elements_of<int64_t>(op.constants.read(how.zero_point)) : Integers{0};
  if (scales.empty() || zeros.empty()) return {};
  if (std::ranges::min(scales) <= 0 || std::ranges::min(zeros) != std::ranges::max(zeros)) return {};
  if (scales.size() > 1 && (how.scale.rank() > 1 || std::ssize(scales) != x.shape()[axis_within(how.axis, x.rank())]))
    return {};
  return {dtype, scales, static_cast<int32_t>(zeros[0])};
}

/// The operands whose codes an op only moves, or picks the largest of. None for any other op.
Values carried_codes(Value x) {
  if (x.op().has(kMovesValues)) return x.inputs();
  const bool pools = x.is<Pool>() && x.as<Pool>()->function == Pool::Function::kMax;
  const bool widens = x.is<Cast>() && (x.type().dtype == DType::kF32 || x.input(0).type().dtype == DType::kF32);
  return pools || widens || x.is<Gather>() ? Values{x.input(0)} : Values();
}

/// The same ops on values, where a model moves codes from a Quantize to their reader. None if it does more with them.
Value moved_as_values(Value codes, const Dequantize& decode, DType dtype, int& budget) {
  if (codes.is<Quantize>()) return codes.type().dtype == dtype ? add_op(decode, {codes}) : Value();
  const Values carried = carried_codes(codes);
  if (carried.empty() || --budget < 0 || (codes.type().dtype != dtype && codes.type().dtype != DType::kF32)) return {};
  Values inputs = codes.inputs();
  for (size_t index = 0; index < carried.size(); ++index) {
    inputs[index] = moved_as_values(carried[index], decode, dtype, budget);
    if (!inputs[index]) return {};
  }
  return codes.is<Cast>() ? inputs[0] : add_op(codes.op(), inputs);
}

Quantization declared_quantization(const Operation& op) {
  return {op.input(1), op.optional(2), op.integer("axis", 1),
          op.integer("block_size", 0) == 0 ? 0 : op.extent("block_size")};
}

Value import_quantize_linear(Operation& op) {
  const int64_t named = op.integer("output_dtype", 0);
  const DType holder = holder_of_nibbles(named);
  const DType dtype = named == 0 ? DType::kU8 : holder != DType::kNone ? holder : require_dtype(named);
  const Value codes = quantized(op, cast(op.input(0), DType::kF32), declared_quantization(op), dtype);
  if (holder == DType::kNone && !op.constants.has_nibbles(op.optional(2))) return codes;
  const float lowest = codes.type().dtype == DType::kI8 ? -8 : 0;
  return cast(clip(cast(codes, DType::kF32), lowest, lowest + 15), codes.type().dtype);
}

Value import_dequantize_linear(Operation& op) { return dequantized(op, op.input(0), declared_quantization(op)); }

Value import_dynamic_quantize_linear(Operation& op) {
  const Quantization how = dynamic_quantization(op.input(0));
  op.set_output(1, how.scale);
  op.set_output(2, how.zero_point);
  const Value codes = quantized(op, op.input(0), how);
  if (!op.sources.keeps_dynamic_rounding) op.sources.dynamic_codes[codes.id()] = {op.input(0), how.scale};
  return codes;
}

}  // namespace

Quantization dynamic_quantization(Value x) {
  const Value zero = number(x, 0);
  const auto extreme = [&](Reduce::Function function) { return reshape(reduce(function, x, axes_from(0, x)), {}); };
  const Value low = minimum(extreme(Reduce::Function::kMin), zero),
              high = maximum(extreme(Reduce::Function::kMax), zero);
  const Value scale = select(equal(low, high), number(x, 1), (high - low) / number(x, UINT8_MAX));
  return {scale, add_op(Quantize{DType::kU8}, {zero - low / scale})};
}

Value quantized(const Operation& op, Value x, const Quantization& how, DType dtype) {
  if (how.zero_point) dtype = how.zero_point.type().dtype;
  const Encoding encoding = encoding_of(op, x, how, dtype);
  if (encoding && !encoding.per_channel()) return add_op(Quantize{dtype, encoding.scale(), encoding.zero_point}, {x});
  const Value steps = unary(kRound, x / spread_parameter(how.scale, x, how));
  return add_op(Quantize{dtype}, {how.zero_point ? steps + spread_parameter(how.zero_point, x, how) : steps});
}

Value dequantized(const Operation& op, Value codes, const Quantization& how) {
  if (const auto source = op.sources.dynamic_codes.find(codes.id()); source != op.sources.dynamic_codes.end()) {
    const auto [values, scale] = source->second;
    return how.scale == scale ? values : values / scale * spread_parameter(how.scale, codes, how);
  }
  const DType dtype = codes.type().dtype;
  const Encoding encoding = encoding_of(op, codes, how, dtype);
  Value values;
  if (encoding && !encoding.per_channel()) {
    const Dequantize decode{encoding.scale(), encoding.zero_point};
    int budget = 64;  // Ops between two quantized layers.
    values = moved_as_values(codes, decode, dtype, budget);
    if (!values) values = add_op(decode, {codes});
  } else {
    const Value steps = cast(codes, DType::kF32);
    values = (how.zero_point ? steps - spread_parameter(how.zero_point, codes, how) : steps) *
             spread_parameter(how.scale, codes, how);
  }
  if (encoding && codes.is_constant()) {
    op.constants.remember(values,
                          {codes.tensor(), encoding, encoding.per_channel() ? axis_within(how.axis, codes.rank()) : 0});
  }
  return values;
}

const Operators kQuantizationOperators = {
    {"DequantizeLinear", import_dequantize_linear},
    {"DynamicQuantizeLinear", import_dynamic_quantize_linear},
    {"QuantizeLinear", import_quantize_linear},
    // ONNX Runtime's quantizer writes these for 16 bits and for 4 before opset 21.
    {"com.microsoft.DequantizeLinear", import_dequantize_linear},
    {"com.microsoft.QuantizeLinear", import_quantize_linear},
};

}  // namespace hexport::onnx
