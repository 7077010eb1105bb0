#include "core/ops/pool.h"

#include "core/ops/by_index.h"
#include "core/ops/choose.h"
#include "models/import/onnx/operators/algebra.h"
#include "models/import/onnx/operators/window.h"

namespace hexport::onnx {
namespace {

/// The padding that "ceil_mode" adds for a last, partial window. That window must start before the padding does.
int64_t overhang_of(const Slide& slide) {
  const int64_t room = slide.before + slide.extent + slide.after - slide.reach();
  const int64_t last_start = round_up(room, slide.stride);
  return last_start < slide.before + slide.extent ? last_start - room : 0;
}

/// Pools a channel-last image along one or two axes.
Value pool_image(Value x, Pool::Function function, std::vector<Slide> slides, bool ceil_mode) {
  const Window declared = window_of(slides);
  for (Slide& slide : slides) slide.after += ceil_mode ? overhang_of(slide) : 0;
  Pool pool{function, {slides.size() == 2 ? slides[0].kernel : 1, slides.back().kernel}, window_of(slides)};
  if (function == Pool::Function::kMeanWithPadding && pool.window.pads_after != declared.pads_after) {
    // The declared padding counts towards the mean, but the overhang does not.
    x = pad(x, Dims{0} + declared.pads_before + Dims{0}, Dims{0} + declared.pads_after + Dims{0});
    pool.function = Pool::Function::kMean;
    pool.window.pads_before = {0, 0};
    for (int axis = 0; axis < 2; ++axis) pool.window.pads_after[axis] -= declared.pads_after[axis];
  }
  return add_op(pool, {x});
}

Value pool_slides(Value x, Pool::Function function, const std::vector<Slide>& slides, bool ceil_mode) {
  if (slides.size() <= 2)
    return to_channel_first(pool_image(to_channel_last(x), function, slides, ceil_mode), x.rank());
  for (int axis = 2; axis < x.rank(); ++axis) {
    const Shape shape = x.shape();
    const Value lines = reshape(x, {shape.count_before(axis), 1, shape[axis], shape.count_after(axis)});
    const Value pooled = pool_image(lines, function, {slides[axis - 2]}, ceil_mode);
    x = reshape(pooled, shape.with(axis, pooled.shape()[2]));
  }
  return x;
}

std::vector<Slide> pool_slides_of(const Operation& op) {
  if (!op.has("kernel_shape")) fail("its attribute 'kernel_shape' is missing");
  return slides_of(op, to_dims(op.extents("kernel_shape", op.input(0, 3).rank() - 2, 1)));
}

bool rounds_up(const Operation& op) { return op.flag("ceil_mode") && auto_pad_of(op) == AutoPad::kExplicit; }

/// Where each window's largest lies, counted through the whole tensor.
Value indices_of_largest(const Operation& op) {
  if (op.lengths.varies(op.input(0))) refuse_varying(op, 0);
  if (op.flag("storage_order")) fail("its indices count column by column\n  export the model with storage_order 0");
  std::vector<Slide> slides = pool_slides_of(op);
  for (Slide& slide : slides) slide.after += rounds_up(op) ? overhang_of(slide) : 0;
  const Shape shape = op.input(0).shape();
  const int64_t images = shape.count_before(2), area = shape.count_after(1);
  const Value pixels = pixels_under(op.graph, slides);  // For padding, -1 picks the entry that is added here.
  const Value windows =
      gather(pad(reshape(cast(op.input(0), DType::kF32), {images, area}), {0, 0}, {0, 1}, -kInfinity), 1, pixels);
  const Value within = add_op(GatherElements{2}, {broadcast_to(pixels, windows.shape()), add_op(TopK{}, {windows})});
  return cast(within, DType::kI64) + cast(positions(op.graph, images, 0, 3), DType::kI64) * area;
}

Value import_max_pool(Operation& op) {
  const Value x = op.input(0);
  const Value y = pool_slides(cast(x, DType::kF32), Pool::Function::kMax, pool_slides_of(op), rounds_up(op));
  if (op.wants(1)) op.set_output(1, reshape(indices_of_largest(op), y.shape()));
  return cast(y, x.type().dtype);
}

Value import_average_pool(Operation& op) {
  const auto function = op.flag("count_include_pad") ? Pool::Function::kMeanWithPadding : Pool::Function::kMean;
  return pool_slides(op.input(0), function, pool_slides_of(op), rounds_up(op));
}

Value import_lp_pool(Operation& op) {
  const auto p = static_cast<double>(op.extent("p", 2));
  std::vector<Slide> slides = pool_slides_of(op);
  double taps = 1;
  for (Slide& slide : slides) {
    slide.after += rounds_up(op) ? overhang_of(slide) : 0;
    taps *= static_cast<double>(slide.kernel);
  }
  return power(pool_slides(power(absolute(op.input(0)), p), Pool::Function::kMeanWithPadding, slides, false) * taps,
               1 / p);
}

template <Reduce::Function kFunction>
Value import_global_pool(Operation& op) {
  return reduce(kFunction, op.input(0), axes_from(2, op.input(0, 2)));
}

Value import_global_lp_pool(Operation& op) {
  const auto p = static_cast<double>(op.extent("p", 2));
  const Value x = op.input(0, 2);
  return power(reduce(Reduce::Function::kSum, power(absolute(x), p), axes_from(2, x)), 1 / p);
}

/// Divides by a power of the mean square over neighbouring channels.
Value import_lrn(Operation& op) {
  const Value x = op.input(0, 2);
  const int64_t size = op.extent("size");
  const Value squares = reshape(x * x, {x.shape()[0], 1, x.shape()[1], x.shape().count_after(1)});
  const Slide channels{.kernel = size, .before = (size - 1) / 2, .after = size / 2};
  const Value mean = reshape(pool_image(squares, Pool::Function::kMeanWithPadding, {channels}, false), x.shape());
  return x / power(mean * op.real("alpha", 1e-4f) + op.real("bias", 1), op.real("beta", 0.75f));
}

}  // namespace

const Operators kPoolOperators = {
    {"AveragePool", import_average_pool},
    {"GlobalAveragePool", import_global_pool<Reduce::Function::kMean>},
    {"GlobalLpPool", import_global_lp_pool},
    {"GlobalMaxPool", import_global_pool<Reduce::Function::kMax>},
    {"LRN", import_lrn},
    {"LpPool", import_lp_pool},
    {"MaxPool", import_max_pool},
};

}  // namespace hexport::onnx
