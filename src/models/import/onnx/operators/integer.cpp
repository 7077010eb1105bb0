// Operators that compute on codes. Each becomes the float operator between a dequantization and a quantization, which
// is how a QDQ model has it.

#include "models/import/onnx/operators/algebra.h"
#include "models/import/onnx/operators/quantization.h"
#include "support/common/text.h"

namespace hexport::onnx {
namespace {

/// The input at `index`, which its scale and its zero point follow.
Value operand_at(const Operation& op, size_t index, int64_t axis = 1) {
  return dequantized(op, op.input(index), quantization_at(op, index + 1, axis));
}

/// By the scale and the zero point at `index`, to the type of the input `like` if there is no zero point.
Value result_at(const Operation& op, size_t index, Value y, size_t like = 0) {
  return quantized(op, y, quantization_at(op, index), op.input(like).type().dtype);
}

/// An i32 bias is in the units of the products.
Value bias_at(const Operation& op, size_t index) {
  return op.optional(index) ? cast(op.input(index), DType::kF32) * flattened(op.input(1) * op.input(4)) : Value();
}

Value on_image(const Operation& op, std::string_view name, Values inputs) {
  if (!op.flag("channels_last")) return import_as(name, op, inputs);
  inputs[0] = with_last_axis_at(inputs[0], 1);
  return with_axis_last(import_as(name, op, inputs), 1);
}

Value import_q_linear_conv(Operation& op) {
  op.input(0, 3);
  return result_at(op, 6, on_image(op, "Conv", {operand_at(op, 0), operand_at(op, 3, 0), bias_at(op, 8)}));
}

Value import_q_linear_mat_mul(Operation& op) {
  return result_at(op, 6, import_as("MatMul", op, {operand_at(op, 0, -2), operand_at(op, 3, -1)}));
}

Value import_q_gemm(Operation& op) {
  const Value bias = bias_at(op, 6);
  const Value y = import_as(
      "Gemm", op,
      {operand_at(op, 0), operand_at(op, 3, op.flag("transB") ? 0 : 1), bias ? bias * op.real("alpha", 1) : bias});
  return op.optional(7) ? result_at(op, 7, y) : y;
}

/// The float operator's name is this one's without "QLinear".
std::string_view float_name(const Operation& op) { return op.node.type.substr(std::string_view("QLinear").size()); }

Value import_q_linear_unary(Operation& op) {
  op.opset = op.integer("opset", op.opset);
  if (op.flag("channels_last")) op.input(0, 3);
  return result_at(op, 3, on_image(op, float_name(op), {operand_at(op, 0)}));
}

Value import_q_linear_binary(Operation& op) {
  return result_at(op, 6, import_as(float_name(op), op, {operand_at(op, 0), operand_at(op, 3)}));
}

Value import_q_linear_concat(Operation& op) {
  Values parts;
  for (size_t index = 2; index < op.inputs.size(); index += 3) parts.push_back(operand_at(op, index));
  return result_at(op, 0, import_as("Concat", op, parts), 2);
}

Value import_q_linear_where(Operation& op) {
  return result_at(op, 7, select(op.input(0), operand_at(op, 1), operand_at(op, 4)), 1);
}

/// MatMulInteger and ConvInteger. The scales come later, so a product with 1 has the weights forget their encoding.
/// Where the input's rounding is dropped, the sums are divided by its scale, which `cancel_factors` then removes.
Value integer_sums(Operation& op, std::string_view name, int64_t input_axis, int64_t weight_axis) {
  const auto centred = [&](size_t index, Value scale, int64_t axis) {
    return dequantized(op, op.input(index), {scale, op.optional(index + 2), axis});
  };
  const auto source = op.sources.dynamic_codes.find(op.input(0).id());
  const Value one = scalar(op.input(0), 1),
              scale = source == op.sources.dynamic_codes.end() ? one : source->second.scale;
  const Value products = import_as(name, op, {centred(0, scale, input_axis), centred(1, one, weight_axis) * one});
  const Value sums = scale == one ? products : products / scale;
  const Value integers = cast(unary(kRound, sums), DType::kI32);
  op.sources.integer_sums[integers.id()] = sums;
  return integers;
}

Value import_mat_mul_integer_to_float(Operation& op) {
  const Value a = dequantized(op, op.input(0), {op.input(2), op.optional(4), -2});
  return affine(import_as("MatMul", op, {a, dequantized(op, op.input(1), {op.input(3), op.optional(5), -1})}), {},
                op.optional(6));
}

Value import_dynamic_quantize_mat_mul(Operation& op) {
  const Value x = op.sources.keeps_dynamic_rounding ? rounded_dynamically(op, op.input(0)) : op.input(0);
  return affine(import_as("MatMul", op, {x, operand_at(op, 1, -1)}), {}, op.optional(4));
}

/// Codes of `bits` that are packed along the last axis of an input of u8, in rows of whole bytes, as [rows, width].
Value unpacked_rows(const Operation& op, size_t index, int bits, int64_t rows, int64_t width) {
  const Tensor bytes = op.known(index);
  const int64_t stored = bytes.count() / rows * 8 / bits;
  if (bytes.dtype() != DType::kU8 || bytes.count() % rows != 0 || stored < width)
    fail("its input '{}' is {}, which does not hold {} rows of {} codes", op.node.inputs[index],
         to_string(bytes.type()), rows, width);
  check(Type{DType::kU8, {rows, stored}}.validate(), op.node.inputs[index]);
  return slice(op.graph.add_constant(unpacked(bytes, bits, {DType::kU8, {rows, stored}})), 1, 0, width);
}

/// A matrix [rows, width] at the input `index`, in blocks along its rows. Its scales and zero points are inputs 2
/// and 3.
Value dequantized_blocks(const Operation& op, size_t index, int64_t rows, int64_t width) {
  const auto bits = static_cast<int>(op.extent("bits", 4));
  if (bits != 2 && bits != 4 && bits != 8) fail("its codes have {} bits\n  quantize the model to 2, 4 or 8", bits);
  const int64_t block = op.extent("block_size", 128), blocks = ceil_div(width, block);
  const Value given = op.optional(3);
  const Value zero_points = !given ? scalar(op.input(2), static_cast<float>(1 << (bits - 1)))
                            : given.type().dtype == DType::kU8 ? unpacked_rows(op, 3, bits, rows, blocks)
                                                               : reshape(given, {rows, blocks});
  const Value codes = unpacked_rows(op, index, bits, rows, width);
  op.constants.count_as_weights(std::max<int64_t>(codes.shape().count() - op.input(index).shape().count(), 0));
  return dequantized(op, codes, {reshape(op.input(2), {rows, blocks}), zero_points, 1, block});
}

Value import_mat_mul_n_bits(Operation& op) {
  if (op.optional(4) || op.flag("weight_prepacked"))
    fail("its weights are reordered for one runtime\n  quantize the model without act-order and prepacking");
  return linear(op.input(0), dequantized_blocks(op, 1, op.extent("N"), op.extent("K")), op.optional(5));
}

Value import_gather_block_quantized(Operation& op) {
  const Value codes = op.input(0, 2);
  const int axis = axis_within(op.integer("gather_axis", 0), codes.rank());
  if (codes.type().dtype == DType::kU8 && !op.constants.has_nibbles(codes)) {
    const int64_t width = codes.shape()[-1] * 8 / op.extent("bits", 4);
    const Value table = dequantized_blocks(op, 0, std::max<int64_t>(codes.shape().rows(), 1), width);
    return gather(reshape(table, codes.shape().with(-1, width)), axis, op.input(1));
  }
  const Quantization how{op.input(2), op.optional(3), op.integer("quantize_axis", 1), op.extent("block_size", 128)};
  return gather(dequantized(op, codes, how), axis, op.input(1));
}

}  // namespace

const Operators kIntegerOperators = {
    {"ConvInteger", [](Operation& op) { return integer_sums(op, "Conv", 1, 0); }},
    {"MatMulInteger", [](Operation& op) { return integer_sums(op, "MatMul", -2, -1); }},
    {"QLinearConv", import_q_linear_conv},
    {"QLinearMatMul", import_q_linear_mat_mul},
    {"com.microsoft.DynamicQuantizeMatMul", import_dynamic_quantize_mat_mul},
    {"com.microsoft.GatherBlockQuantized", import_gather_block_quantized},
    {"com.microsoft.MatMulIntegerToFloat", import_mat_mul_integer_to_float},
    {"com.microsoft.MatMulNBits", import_mat_mul_n_bits},
    {"com.microsoft.QGemm", import_q_gemm},
    {"com.microsoft.QLinearAdd", import_q_linear_binary},
    {"com.microsoft.QLinearAveragePool", import_q_linear_unary},
    {"com.microsoft.QLinearConcat", import_q_linear_concat},
    {"com.microsoft.QLinearConv", import_q_linear_conv},
    {"com.microsoft.QLinearGlobalAveragePool", import_q_linear_unary},
    {"com.microsoft.QLinearLeakyRelu", import_q_linear_unary},
    {"com.microsoft.QLinearMul", import_q_linear_binary},
    {"com.microsoft.QLinearSigmoid", import_q_linear_unary},
    {"com.microsoft.QLinearSoftmax", import_q_linear_unary},
    {"com.microsoft.QLinearWhere", import_q_linear_where},
};

}  // namespace hexport::onnx
