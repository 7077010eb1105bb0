#include "steps/packed.h"

#include <cstring>

#include "steps/depthwise.h"
#include "steps/elementwise.h"
#include "steps/patches.h"
#include "steps/product.h"
#include "steps/quantize_rows.h"
#include "steps/tasks.h"
#include "steps/winograd.h"

namespace hexport {
namespace {

using namespace packed_input;

bool is_int8(Inputs in) { return in[kPanels].dtype == DType::kI8; }

bool is_absent_or(const Type& input, const Type& type) { return !input.present() || input == type; }

/// Checks all inputs but x, for an output of this shape and `groups` matrices of weights, each `terms` times over.
Result<Type> check_operands(Inputs in, const Shape& shape, int64_t depth, int64_t groups, int64_t terms = 1) {
  const View& panels = in[kPanels];
  const Type out{DType::kF32, shape};
  const int64_t columns = shape[-1];
  HEXPORT_REQUIRE(are_extents({columns, depth, groups}, 3, 1) && columns % groups == 0, "the sizes are malformed");
  HEXPORT_REQUIRE(panels == packed_type(is_int8(in) ? DType::kI8 : DType::kF32, columns * terms, depth, groups * terms),
                  "the packed weights do not fit the input");
  HEXPORT_REQUIRE(is_int8(in) ? in[kScales] == (Type{DType::kF32, {2, columns}}) : !in[kScales].present(),
                  "the scales do not fit the weights");
  HEXPORT_REQUIRE(is_absent_or(in[kBias], {DType::kF32, {columns}}), "the bias does not fit the weights");
  HEXPORT_REQUIRE(is_absent_or(in[kResidual], out) && is_absent_or(in[kGate], out),
                  "the residual or the gate does not fit the output");
  if (is_int8(in)) {
    HEXPORT_REQUIRE(depth <= kMaxInt8Depth, "the int8 weights are deeper than the limit of 65536");
    HEXPORT_REQUIRE(panels.data == nullptr || are_bounded(panels.data, panels.bytes()),
                    "the int8 weights are too large to multiply exactly");
  }
  return out;
}

int64_t depth_of_rows(Inputs in) { return in[kX].shape[-1] - (is_int8(in) ? int64_t{sizeof(RowScale)} : 0); }

/// All of a product but its left side.
Product product_of(Inputs in, Activation activation, MutableView out) {
  const int64_t columns = out.shape[-1];
  return {.rows = out.shape.rows(),
          .columns = columns,
          .words = in[kPanels].shape[1],
          .panels = in[kPanels].data,
          .scales = in[kScales].as<float>(),
          .totals = is_int8(in) ? in[kScales].as<float>() + columns : nullptr,
          .bias = in[kBias].as<float>(),
          .residual = in[kResidual].as<float>(),
          .activation = activation,
          .gate = in[kGate].as<float>(),
          .out = out.as<float>(),
          .out_stride = columns};
}

double weight_at(Inputs in, int64_t group_columns, int64_t column, int64_t k) {
  const int64_t index = packed_index(in[kPanels], group_columns, column, k);
  return is_int8(in) ? in[kPanels].as<int8_t>()[index] : in[kPanels].as<float>()[index];
}

/// Computes one row of the output plainly, from each column's sum of products.
void reference_row(Inputs in, Activation activation, int64_t row, FunctionRef<double(int64_t)> sum_at,
                   MutableView out) {
  const auto value_or = [&](size_t input, int64_t index, double absent) {
    return in[input].present() ? in[input].as<float>()[index] : absent;
  };
  for (int64_t column = 0; column < out.shape[-1]; ++column) {
    const int64_t at = row * out.shape[-1] + column;
    const double sum =
        sum_at(column) * value_or(kScales, column, 1) + value_or(kBias, column, 0) + value_or(kResidual, at, 0);
    out.as<float>()[at] = static_cast<float>(apply_exactly(activation, sum) * value_or(kGate, at, 1));
  }
}

double value_of(uint8_t code, RowScale range) { return (code - double{range.zero}) * range.scale; }

Convolution convolution_of(const PackedConv& op, Inputs in) { return {op.window, op.kernel, op.groups, in[kX]}; }

/// One output's sum of products, where the panels hold the weights as they are. `range` is that of its image.
double direct_sum(const PackedConv& op, Inputs in, RowScale range, const Dims& position, int64_t column) {
  const Convolution conv = convolution_of(op, in);
  const int64_t channels = conv.channels(), group_columns = op.columns / op.groups;
  const int64_t matrix_columns = op.method == PackedConv::Method::kDepthwise ? op.columns : group_columns;
  double sum = 0;
  for (int64_t k = 0; k < conv.depth(); ++k) {
    const float* pixel = conv.tap(position, k / channels / op.kernel[1], k / channels % op.kernel[1]);
    const float value = pixel != nullptr ? pixel[column / group_columns * channels + k % channels] : 0;
    sum += (is_int8(in) ? value_of(code_of(value, range), range) : value) * weight_at(in, matrix_columns, column, k);
  }
  return sum;
}

}  // namespace

const char* name_of(PackedConv::Method method) {
  constexpr const char* kNames[] = {"patches", "depthwise", "winograd"};
  return kNames[static_cast<size_t>(method)];
}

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

Result<Type> PackedLinear::infer(Inputs in) const {
  HEXPORT_TRY(in.expect(2, kCount - 2));
  const View& x = in[kX];
  HEXPORT_REQUIRE(x.rank() >= 1 && x.dtype == (is_int8(in) ? DType::kU8 : DType::kF32) &&
                      (!is_int8(in) || depth_of_rows(in) % kInt8DepthMultiple == 0),
                  "the input must be rows of f32, or quantized rows for int8 weights");
  return check_operands(in, x.shape.with(-1, columns), depth_of_rows(in), 1);
}

void PackedLinear::reference(Inputs in, MutableView out) const {
  const View& x = in[kX];
  const int64_t depth = depth_of_rows(in);
  for (int64_t row = 0; row < x.shape.rows(); ++row) {
    const int64_t first = row * x.shape[-1];
    RowScale range{};
    if (is_int8(in)) std::memcpy(&range, x.data + first + depth, sizeof range);
    const auto left = [&](int64_t k) {
      return is_int8(in) ? value_of(x.as<uint8_t>()[first + k], range) : x.as<float>()[first + k];
    };
    const auto sum_at = [&](int64_t column) {
      double sum = 0;
      for (int64_t k = 0; k < depth; ++k) sum += left(k) * weight_at(in, columns, column, k);
      return sum;
    };
    reference_row(in, activation, row, sum_at, out);
  }
}

void PackedLinear::run(const PackedLinear& op, Inputs in, MutableView out, const Workspace& workspace) {
  Product product = product_of(in, op.activation, out);
  product.left = in[kX].data;
  product.left_stride_bytes = in[kX].shape[-1] * static_cast<int64_t>(size_of(in[kX].dtype));
  multiply(workspace, product);
}

Result<Type> PackedConv::infer(Inputs in) const {
  HEXPORT_TRY(in.expect(2, kCount - 2));
  const View& x = in[kX];
  const Result<Dims> positions = window.positions(x.shape, kernel);
  HEXPORT_TRY(positions);
  HEXPORT_REQUIRE(x.dtype == DType::kF32 && groups > 0 && x.shape[3] % groups == 0,
                  "the input must be f32, with channels that divide into the groups");
  const Shape shape = Shape{x.shape[0]} + *positions + Shape{columns};
  const Convolution conv = convolution_of(*this, in);
  if (method == Method::kPatches) return check_operands(in, shape, conv.depth(), groups);
  HEXPORT_REQUIRE(!is_int8(in) && (method == Method::kDepthwise ? is_depthwise(conv, columns) : suits_winograd(conv)),
                  "the method does not suit the convolution");
  if (method == Method::kDepthwise) return check_operands(in, shape, conv.depth(), 1);
  return check_operands(in, shape, conv.channels(), 1, kWinogradTerms);
}

void PackedConv::reference(Inputs in, MutableView out) const {
  const Convolution conv = convolution_of(*this, in);
  const int64_t image_size = in[kX].shape.count_after(0), pixels = out.shape[1] * out.shape[2];
  const auto transformed = [&](int64_t row, int64_t k) { return weight_at(in, kPanelColumns, row, k); };
  for (int64_t image = 0; image < out.shape[0]; ++image) {
    const RowScale range =
        scale_of_row(image_size, [&](int64_t i) { return in[kX].as<float>()[image * image_size + i]; });
    for (int64_t row = image * pixels; row < (image + 1) * pixels; ++row) {
      const Dims position = index_at(row, out.shape.part(0, 3));
      const auto sum_at = [&](int64_t column) {
        return method == Method::kWinograd ? winograd_sum(conv, transformed, columns, position, column)
                                           : direct_sum(*this, in, range, position, column);
      };
      reference_row(in, activation, row, sum_at, out);
    }
  }
}

size_t PackedConv::scratch(const PackedConv& op, Inputs in, int workers) {
  switch (op.method) {
    case Method::kDepthwise: return 0;
    case Method::kWinograd: return winograd_scratch(convolution_of(op, in), workers);
    default: return patches_scratch(convolution_of(op, in), is_int8(in), workers);
  }
}

void PackedConv::run(const PackedConv& op, Inputs in, MutableView out, const Workspace& workspace) {
  const Convolution conv = convolution_of(op, in);
  const Product whole = product_of(in, op.activation, out);
  switch (op.method) {
    case Method::kDepthwise: return convolve_depthwise(conv, whole, out.shape, workspace);
    case Method::kWinograd: return convolve_winograd(conv, whole, out.shape, workspace);
    default: return convolve_patches(conv, whole, out.shape, workspace);
  }
}

}  // namespace hexport
