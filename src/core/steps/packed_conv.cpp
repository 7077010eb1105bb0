#include "core/steps/depthwise.h"
#include "core/steps/packed_operands.h"
#include "core/steps/patches.h"
#include "core/steps/quantize_rows.h"
#include "core/steps/tasks.h"
#include "core/steps/winograd.h"

namespace hexport {
namespace {

using namespace packed_input;

Convolution packed_convolution(const PackedConv& op, Inputs in) { return {op.window, op.kernel, op.groups, in[kX]}; }

/// One output's sum of products, where the panels hold the weights as they are. `range` is that of its image.
double direct_sum(const PackedConv& op, Inputs in, RowScale range, const Dims& position, int64_t column) {
  const Convolution conv = packed_convolution(op, in);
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
  constexpr const char* kNames[] = {"patches", "depthwise", "winograd", "winograd4"};
  return kNames[static_cast<size_t>(method)];
}

std::optional<Winograd> winograd_of(PackedConv::Method method) {
  if (method == PackedConv::Method::kWinograd) return kSmallWinograd;
  return method == PackedConv::Method::kWinograd4 ? std::optional(kLargeWinograd) : std::nullopt;
}

Result<Type> PackedConv::infer(Inputs in) const {
  HEXPORT_TRY(in.expect(2, kCount - 2));
  const View& x = in[kX];
  const Result<Dims> positions = window.positions(x.shape, kernel);
  HEXPORT_TRY(positions);
  HEXPORT_REQUIRE(x.dtype == DType::kF32 && groups > 0 && x.shape[3] % groups == 0,
                  "the input must be f32, with channels that divide into the groups");
  const Shape shape = Shape{x.shape[0]} + *positions + Shape{columns};
  const Convolution conv = packed_convolution(*this, in);
  HEXPORT_REQUIRE(in[kResidual].dtype != DType::kU8, "the residual must be f32");
  HEXPORT_REQUIRE(
      method == Method::kPatches ||
          (!is_int8(in) && (method == Method::kDepthwise ? is_depthwise(conv, columns) : suits_winograd(conv))),
      "the method does not suit the convolution");
  const std::optional<Winograd> form = winograd_of(method);
  HEXPORT_TRY(form ? check_operands(in, shape, conv.channels(), 1, form->terms())
                   : check_operands(in, shape, conv.depth(), method == Method::kPatches ? groups : 1));
  return Type{DType::kF32, shape};
}

void PackedConv::reference(Inputs in, MutableView out) const {
  const Convolution conv = packed_convolution(*this, in);
  const int64_t image_size = in[kX].shape.count_after(0), pixels = out.shape[1] * out.shape[2];
  const std::optional<Winograd> form = winograd_of(method);
  const auto transformed = [&](int64_t row, int64_t k) { return weight_at(in, kPanelColumns, row, k); };
  for (int64_t image = 0; image < out.shape[0]; ++image) {
    const RowScale range =
        scale_of_row(image_size, [&](int64_t i) { return in[kX].as<float>()[image * image_size + i]; });
    for (int64_t row = image * pixels; row < (image + 1) * pixels; ++row) {
      const Dims position = index_at(row, out.shape.part(0, 3));
      for (int64_t column = 0; column < columns; ++column) {
        const double sum = form ? winograd_sum(*form, conv, transformed, columns, position, column)
                                : direct_sum(*this, in, range, position, column);
        out.as<float>()[row * columns + column] = result_at(in, activation, row, column, sum);
      }
    }
  }
}

size_t PackedConv::scratch(const PackedConv& op, Inputs in, int workers) {
  const Convolution conv = packed_convolution(op, in);
  if (const std::optional<Winograd> form = winograd_of(op.method))
    return winograd_scratch(*form, conv, op.columns, workers);
  return op.method == Method::kDepthwise ? 0 : patches_scratch(conv, is_int8(in), workers);
}

void PackedConv::run(const PackedConv& op, Inputs in, MutableView out, const Workspace& workspace) {
  const Convolution conv = packed_convolution(op, in);
  Product whole = product_of(in, op.activation, out.shape);
  whole.out = out.as<float>();
  if (const std::optional<Winograd> form = winograd_of(op.method))
    return convolve_winograd(*form, conv, whole, out.shape, workspace);
  (op.method == Method::kDepthwise ? convolve_depthwise : convolve_patches)(conv, whole, out.shape, workspace);
}

}  // namespace hexport
