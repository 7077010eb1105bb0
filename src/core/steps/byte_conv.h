#pragma once

// Convolution of images whose elements are bytes (core/kernels/byte_images.h), from layer to layer.

#include "core/kernels/kernels.h"
#include "core/ops/window.h"
#include "core/steps/byte_ends.h"
#include "core/steps/step.h"

namespace hexport {

/// The inputs of ByteConv, in order.
namespace byte_input {
enum : uint8_t {
  kImages,        ///< u8 [n, height, width, channels].
  kWeights,       ///< i8 panels, as for PackedConv's patches or as `depthwise_place` says.
  kFactors,       ///< f32 [kFactorCount, columns].
  kPadding,       ///< u8 [channels]: the pixel that stands for zeros. Only a window with padding needs it.
  kAdded,         ///< Optional, u8 of the result's shape: the residual.
  kFirstWeights,  ///< Optional, for a depthwise one. These two are a 1x1 convolution that comes before it, whose
  kFirstFactors,  ///< result is only ever in memory a few rows at a time.
  kInputCount,
};
}  // namespace byte_input

struct ByteConv {
  static constexpr OpId kId{72};
  static constexpr const char* kName = "ByteConv";

  /// With kDepthwise, each channel is a group and gives one column.
  enum class Method : uint8_t { kPatches, kDepthwise, kCount };

  Method method = Method::kPatches;
  int64_t columns = 1;
  Dims kernel{1, 1};
  Window window;
  int64_t groups = 1;
  Activation activation;
  bool residual_is_last = false;
  DType dtype = DType::kU8;    ///< Of the result: this or f32.
  int64_t pixels_at_once = 1;  ///< The most outputs that a worker prepares for, which decides its scratch.
  Activation first_activation;
  ByteEnds ends;

  void fields(auto& visit) {
    visit("method", method), visit("columns", columns), visit("kernel", kernel), window.fields(visit);
    visit("groups", groups), activation.fields(visit), visit("residual_is_last", residual_is_last);
    visit("dtype", dtype), visit("pixels_at_once", pixels_at_once), first_activation.fields(visit), ends.fields(visit);
  }
  Result<Type> infer(Inputs in) const;
  void reference(Inputs in, MutableView out) const;
  static size_t scratch(const ByteConv& op, Inputs in, int workers);
  static void run(const ByteConv& op, Inputs in, MutableView out, const Workspace& workspace);

  bool is_padded() const { return window.pads_before != Dims{0, 0} || window.pads_after != Dims{0, 0}; }

  /// Whether each output's patch is one pixel of the image, and the next one's the next.
  bool is_pointwise() const;

  int64_t reach(int axis) const { return window.reach(axis, kernel); }
};

const char* name_of(ByteConv::Method method);

/// Depthwise weights are packed as a matrix [columns, depthwise_depth(kernel)], with each tap at this depth.
int64_t depthwise_depth(const Dims& kernel);
int64_t depthwise_place(const Dims& kernel, int64_t row, int64_t column);

/// The sums of some pixels of an image, whose channels are a multiple of kInt8DepthMultiple, times 1x1 weights.
Product pointwise_product(const View& images, int64_t first, int64_t count, const View& weights, const View& factors);

}  // namespace hexport
