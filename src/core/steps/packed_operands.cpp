#include "core/steps/packed_operands.h"

#include "core/steps/elementwise.h"
#include "core/steps/quantize_rows.h"

namespace hexport {

Type packed_type(DType dtype, int64_t columns, int64_t depth, int64_t groups) {
  const int64_t panels = groups * ceil_div(columns / groups, kPanelColumns);
  if (dtype == DType::kF32) return {dtype, {panels, depth, kPanelColumns}};
  return {dtype, {panels, padded_depth(depth) / kWordBytes, kPanelColumns, kWordBytes}};
}

int64_t packed_index(const Type& panels, int64_t group_columns, int64_t column, int64_t k) {
  const int64_t slot = column / group_columns * round_up(group_columns, kPanelColumns) + column % group_columns;
  const auto word = [&](int64_t line) {
    return (slot / kPanelColumns * panels.shape[1] + line) * kPanelColumns + slot % kPanelColumns;
  };
  return panels.dtype == DType::kF32 ? word(k) : word(k / kWordBytes) * kWordBytes + k % kWordBytes;
}

namespace packed_input {
namespace {

bool is_absent_or(const Type& input, const Type& type) { return !input.present() || input == type; }

}  // namespace

Status check_operands(Inputs in, const Shape& shape, int64_t depth, int64_t groups, int64_t terms) {
  const View& panels = in[kPanels];
  const Type out{DType::kF32, shape};
  const int64_t columns = shape[-1];
  HEXPORT_REQUIRE(are_extents({columns, depth, groups}, 3, 1) && columns % groups == 0, "the sizes are malformed");
  HEXPORT_REQUIRE(panels == packed_type(is_int8(in) ? DType::kI8 : DType::kF32, columns * terms, depth, groups * terms),
                  "the packed weights do not fit the input");
  HEXPORT_REQUIRE(is_int8(in) ? in[kScales] == (Type{DType::kF32, {2, columns}}) : !in[kScales].present(),
                  "the scales do not fit the weights");
  HEXPORT_REQUIRE(is_absent_or(in[kBias], {DType::kF32, {columns}}), "the bias does not fit the weights");
  const Type residual = in[kResidual].dtype == DType::kU8 ? quantized_rows_for(shape) : out;
  HEXPORT_REQUIRE(is_absent_or(in[kResidual], residual) && is_absent_or(in[kGate], out),
                  "the residual or the gate does not fit the output");
  if (is_int8(in)) {
    HEXPORT_REQUIRE(depth <= kMaxInt8Depth, "the int8 weights are deeper than the limit of 65536");
    HEXPORT_REQUIRE(panels.data == nullptr || are_bounded(panels.data, panels.bytes()),
                    "the int8 weights are too large to multiply exactly");
  }
  return {};
}

Product product_of(Inputs in, Activation activation, const Shape& shape) {
  const int64_t columns = shape[-1];
  return {.rows = shape.rows(),
          .columns = columns,
          .words = in[kPanels].shape[1],
          .panels = in[kPanels].data,
          .scales = in[kScales].as<float>(),
          .totals = is_int8(in) ? in[kScales].as<float>() + columns : nullptr,
          .bias = in[kBias].as<float>(),
          .residual = in[kResidual].dtype == DType::kF32 ? in[kResidual].as<float>() : nullptr,
          .activation = activation,
          .gate = in[kGate].as<float>(),
          .out_stride = columns};
}

double weight_at(Inputs in, int64_t group_columns, int64_t column, int64_t k) {
  const int64_t index = packed_index(in[kPanels], group_columns, column, k);
  return is_int8(in) ? in[kPanels].as<int8_t>()[index] : in[kPanels].as<float>()[index];
}

float result_at(Inputs in, Activation activation, int64_t row, int64_t column, double sum) {
  if (is_int8(in)) sum *= element_of(in[kScales], 0, column);
  if (in[kBias].present()) sum += element_of(in[kBias], 0, column);
  if (in[kResidual].present()) sum += element_of(in[kResidual], row, column);
  const double gate = in[kGate].present() ? element_of(in[kGate], row, column) : 1;
  return static_cast<float>(apply_exactly(activation, sum) * gate);
}

}  // namespace packed_input
}  // namespace hexport
