#include "models/import/onnx/operators/window.h"

#include "models/import/onnx/operators/algebra.h"
#include "support/common/collect.h"
#include "support/common/failure.h"

namespace hexport::onnx {

AutoPad auto_pad_of(const Operation& op) {
  return static_cast<AutoPad>(op.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"}));
}

std::vector<Slide> explicit_slides(const Operation& op, const Dims& kernel) {
  const int rank = kernel.rank() + 2;
  return explicit_slides(op, kernel, op.input(0, rank, rank).shape().part(2, rank));
}

std::vector<Slide> explicit_slides(const Operation& op, const Dims& kernel, const Shape& image) {
  const int count = kernel.rank();
  if (kernel.count() == 0) fail("its kernel is empty");
  const Integers strides = op.extents("strides", count, 1), dilations = op.extents("dilations", count, 1);
  const Integers pads = op.extents("pads", size_t{2} * count, 0);
  std::vector<Slide> slides;
  for (int i = 0; i < count; ++i) {
    slides.push_back({image[i], kernel[i], strides[i], dilations[i], pads[i], pads[count + i]});
    if (slides.back().reach() > kMaxExtent) fail("its dilated kernel exceeds the limit of 2^31 - 1");
  }
  return slides;
}

std::vector<Slide> slides_of(const Operation& op, const Dims& kernel) {
  std::vector<Slide> slides = explicit_slides(op, kernel);
  const AutoPad mode = auto_pad_of(op);
  if (mode < AutoPad::kSameUpper) return slides;
  for (Slide& slide : slides) {
    const int64_t last_start = round_up(slide.extent, slide.stride) - slide.stride;
    const int64_t total = std::max<int64_t>(last_start + slide.reach() - slide.extent, 0);
    slide.before = mode == AutoPad::kSameUpper ? total / 2 : total - total / 2;
    slide.after = total - slide.before;
  }
  return slides;
}

Value pixels_under(Graph& graph, const std::vector<Slide>& slides) {
  const Shape places = to_dims(collect(slides, &Slide::positions)), taps = to_dims(collect(slides, &Slide::kernel));
  const Value pixels = tabulate(graph, joined(places, taps), [&](const Dims& at) -> int64_t {
    int64_t pixel = 0;
    for (int axis = 0; const Slide& slide : slides) {
      const int64_t source = slide.source(at[axis], at[axis + places.rank()]);
      if (source < 0 || source >= slide.extent) return -1;
      pixel = pixel * slide.extent + source, ++axis;
    }
    return pixel;
  });
  return reshape(pixels, {places.count(), taps.count()});
}

Window window_of(const std::vector<Slide>& slides) {
  const Slide y = slides.size() == 2 ? slides[0] : Slide(), x = slides.back();
  return {{y.stride, x.stride}, {y.dilation, x.dilation}, {y.before, x.before}, {y.after, x.after}};
}

}  // namespace hexport::onnx
