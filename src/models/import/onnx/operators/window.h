#pragma once

#include "core/ops/window.h"
#include "models/import/onnx/operation.h"

namespace hexport::onnx {

/// How a kernel slides along one spatial axis. The defaults leave that axis alone.
struct Slide {
  int64_t extent = 1;  ///< Of the input.
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;
  int64_t after = 0;

  int64_t reach() const { return (kernel - 1) * dilation + 1; }
  int64_t positions() const { return std::max<int64_t>(before + extent + after - reach() + stride, 0) / stride; }
  int64_t source(int64_t position, int64_t tap) const { return position * stride + tap * dilation - before; }
};

enum class AutoPad : uint8_t { kExplicit, kValid, kSameUpper, kSameLower };

AutoPad auto_pad_of(const Operation& op);

/// For each axis of the first input after the channels, from "strides", "dilations" and "pads".
std::vector<Slide> explicit_slides(const Operation& op, const Dims& kernel);
std::vector<Slide> explicit_slides(const Operation& op, const Dims& kernel, const Shape& image);

/// i32 [positions, taps]: the pixel under each tap, counted row by row, or -1 in the padding.
Value pixels_under(Graph& graph, const std::vector<Slide>& slides);

/// The same, with "auto_pad" applied as convolutions and pools do.
std::vector<Slide> slides_of(const Operation& op, const Dims& kernel);

/// For one or two axes. One is the width.
Window window_of(const std::vector<Slide>& slides);

}  // namespace hexport::onnx
