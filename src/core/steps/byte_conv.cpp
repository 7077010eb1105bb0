#include "core/steps/byte_conv.h"

#include "core/ops/indexing.h"
#include "core/steps/byte_depthwise.h"
#include "core/steps/byte_images.h"
#include "core/steps/byte_patches.h"
#include "core/steps/elementwise.h"
#include "core/steps/packed.h"

namespace hexport {
namespace {

using namespace byte_input;

Status check_weights(const View& weights, const View& factors, int64_t columns, int64_t depth, int64_t groups,
                     bool (*are_within_bound)(const std::byte*, size_t)) {
  HEXPORT_REQUIRE(depth >= 1 && depth <= kMaxInt8Depth, "the int8 weights are deeper than the limit of 65536");
  HEXPORT_REQUIRE(weights == packed_type(DType::kI8, columns, depth, groups), "the weights do not fit the input");
  HEXPORT_REQUIRE(factors == (Type{DType::kF32, {kFactorCount, columns}}), "the factors do not fit the weights");
  HEXPORT_REQUIRE(weights.data == nullptr || are_within_bound(weights.data, weights.bytes()),
                  "the int8 weights are too large to multiply exactly");
  return {};
}

Status check_depthwise(const ByteConv& op, Inputs in) {
  constexpr int64_t kMostWords = 1 << 26;  // That a worker prepares at once.
  const int64_t channels = in[kImages].shape[3];
  const int64_t span = (op.pixels_at_once - 1) * op.window.strides[1] + op.reach(1);
  HEXPORT_REQUIRE(op.groups == op.columns && (in[kFirstWeights].present() || channels == op.columns),
                  "the method does not suit the convolution");
  HEXPORT_TRY(
      check_weights(in[kWeights], in[kFactors], op.columns, depthwise_depth(op.kernel), 1, are_bounded_in_pairs));
  HEXPORT_REQUIRE(saturating_multiply(span, op.columns * op.kernel[0]) <= kMostWords, "the window is too wide");
  if (!in[kFirstWeights].present()) return {};
  HEXPORT_REQUIRE(channels % kInt8DepthMultiple == 0 &&
                      saturating_multiply(op.reach(0), op.columns * in[kImages].shape[2]) <= kMostWords,
                  "the first convolution does not suit the input");
  return check_weights(in[kFirstWeights], in[kFirstFactors], op.columns, channels, 1, are_bounded);
}

/// What Finish describes, for one sum.
double finished(double sum, const View& factors, int64_t column, Activation activation, double residual = 0,
                bool residual_is_last = false) {
  const auto factor = [&](Factor which) { return factors.as<float>()[which * factors.shape[1] + column]; };
  const double value = sum * factor(kScale) + factor(kShift), added = residual * factor(kResidualScale);
  if (activation.function == Activation::Function::kNone) return value + added;
  const double activated = apply_exactly(activation, residual_is_last ? value : value + added);
  return activated * factor(kGain) + factor(kOffset) + (residual_is_last ? added : 0);
}

/// The code that a tap reads, at a `position` {image, row, column} of the result.
double code_under(const ByteConv& op, Inputs in, const Dims& position, const Dims& tap, int64_t channel) {
  const Shape& size = in[kImages].shape;
  const int64_t y = op.window.source(0, position[1], tap[0]), x = op.window.source(1, position[2], tap[1]);
  if (y < 0 || y >= size[1] || x < 0 || x >= size[2]) return in[kPadding].as<uint8_t>()[channel];
  const uint8_t* pixel = in[kImages].as<uint8_t>() + offset_of({position[0], y, x}, size.strides());
  if (!in[kFirstWeights].present()) return pixel[channel];
  double sum = 0;
  for (int64_t k = 0; k < size[3]; ++k)
    sum += pixel[k] * in[kFirstWeights].as<int8_t>()[packed_index(in[kFirstWeights], op.columns, channel, k)];
  return rounded_to_code(finished(sum, in[kFirstFactors], channel, op.first_activation));
}

double sum_at(const ByteConv& op, Inputs in, const Dims& position, int64_t column) {
  const bool depthwise = op.method == ByteConv::Method::kDepthwise;
  const int64_t channels = depthwise ? 1 : in[kImages].shape[3] / op.groups, group_columns = op.columns / op.groups;
  double sum = 0;
  for_each_index(op.kernel + Dims{channels}, [&](const Dims& tap) {
    const int64_t k =
        depthwise ? depthwise_place(op.kernel, tap[0], tap[1]) : (tap[0] * op.kernel[1] + tap[1]) * channels + tap[2];
    const int64_t weight = packed_index(in[kWeights], depthwise ? op.columns : group_columns, column, k);
    sum += code_under(op, in, position, tap, column / group_columns * channels + tap[2]) *
           in[kWeights].as<int8_t>()[weight];
  });
  return sum;
}

}  // namespace

const char* name_of(ByteConv::Method method) { return method == ByteConv::Method::kPatches ? "patches" : "depthwise"; }

int64_t depthwise_depth(const Dims& kernel) { return round_up(kernel[0], kWordBytes) * kernel[1]; }

int64_t depthwise_place(const Dims& kernel, int64_t row, int64_t column) {
  return (row / kWordBytes * kernel[1] + column) * kWordBytes + row % kWordBytes;
}

Product pointwise_product(const View& images, int64_t first, int64_t count, const View& weights, const View& factors) {
  return {.rows = count,
          .columns = factors.shape[1],
          .words = weights.shape[1],
          .left = images.data + first * images.shape[3],
          .left_stride_bytes = images.shape[3],
          .panels = weights.data,
          .totals = factors.as<float>() + kTotal * factors.shape[1],
          .out_is_cached = true};
}

bool ByteConv::is_pointwise() const {
  return kernel.count() == 1 && groups == 1 && window.strides == Dims{1, 1} && !is_padded();
}

Result<Type> ByteConv::infer(Inputs in) const {
  constexpr int64_t kMostAtOnce = 4096;
  HEXPORT_TRY(in.expect(kPadding, method == Method::kDepthwise ? kInputCount - kPadding : kFirstWeights - kPadding));
  const View& x = in[kImages];
  const Result<Dims> positions = window.positions(x.shape, kernel);
  HEXPORT_TRY(positions);
  HEXPORT_REQUIRE(x.dtype == DType::kU8 && (dtype == DType::kU8 || dtype == DType::kF32),
                  "the input must be bytes, and the result bytes or f32");
  HEXPORT_REQUIRE(are_extents({columns, groups, pixels_at_once}, 3, 1) && columns % groups == 0 &&
                      pixels_at_once <= kMostAtOnce && kernel[0] * kernel[1] <= kMaxInt8Depth,
                  "the sizes are malformed");
  if (method == Method::kDepthwise) {
    HEXPORT_TRY(check_depthwise(*this, in));
  } else {
    HEXPORT_REQUIRE(x.shape[3] % groups == 0, "the channels do not divide into the groups");
    HEXPORT_TRY(check_weights(in[kWeights], in[kFactors], columns, kernel.count() * (x.shape[3] / groups), groups,
                              are_bounded));
  }
  const Shape shape = Shape{x.shape[0]} + *positions + Shape{columns};
  const Type pixel{DType::kU8, {method == Method::kDepthwise ? columns : x.shape[3]}};
  HEXPORT_REQUIRE(in[kPadding].present() ? in[kPadding] == pixel : !is_padded(), "the padding does not fit");
  HEXPORT_REQUIRE(!in[kAdded].present() || in[kAdded] == (Type{DType::kU8, shape}), "the residual does not fit");
  return Type{dtype, shape};
}

void ByteConv::reference(Inputs in, MutableView out) const {
  int64_t at = 0;
  for_each_index(out.shape, [&](const Dims& index) {
    const double residual = in[kAdded].present() ? in[kAdded].as<uint8_t>()[at] : 0;
    const double value =
        finished(sum_at(*this, in, index, index[3]), in[kFactors], index[3], activation, residual, residual_is_last);
    if (dtype == DType::kU8) {
      out.as<uint8_t>()[at++] = rounded_to_code(value);
    } else {
      out.as<float>()[at++] = static_cast<float>(value);
    }
  });
}

size_t ByteConv::scratch(const ByteConv& op, Inputs in, int workers) {
  return workers * (op.method == Method::kDepthwise ? byte_depthwise_scratch(op, in) : byte_patches_scratch(op, in));
}

void ByteConv::run(const ByteConv& op, Inputs in, MutableView out, const Workspace& workspace) {
  Finish finish{in[kFactors].as<float>(), op.columns, op.activation, in[kAdded].data, op.residual_is_last};
  if (op.dtype == DType::kU8) {
    finish.codes = out.data;
  } else {
    finish.floats = out.as<float>();
  }
  (op.method == Method::kDepthwise ? convolve_byte_depthwise : convolve_byte_patches)(op, in, out.shape, finish,
                                                                                      workspace);
}

}  // namespace hexport
