#pragma once

// Ops that read an image x [n, height, width, channels] between its pixels, at places that other tensors give.

#include "core/ops/op.h"

namespace hexport {

/// Samples x at each point of a grid [n, rows, columns, 2], whose coordinates (across, down) span it from -1 to 1.
struct GridSample {
  static constexpr OpId kId{34};
  static constexpr const char* kName = "GridSample";
  static constexpr int kTraits = kStaysInRange;

  bool nearest = false;        ///< Otherwise it is bilinear.
  bool repeats_edge = false;   ///< Otherwise there are zeros beyond the image.
  bool align_corners = false;  ///< Whether -1 and 1 are the centres of the outer pixels, and not their edges.

  void fields(auto& visit) {
    visit("nearest", nearest), visit("repeats_edge", repeats_edge), visit("align_corners", align_corners);
  }
  Result<Type> infer(Inputs in) const;
  void reference(Inputs in, MutableView out) const;
};

/// Pools regions [r, 4] (left, top, right, bottom, in pixels) of the images that i64 indices [r] name, as ONNX's
/// operator does, to [r, height, width, channels].
struct RoiAlign {
  static constexpr OpId kId{35};
  static constexpr const char* kName = "RoiAlign";

  /// Along each side of a cell. A region that needs more is over 256 times the result's size.
  static constexpr int64_t kMostSamples = 256;

  int64_t height = 1;
  int64_t width = 1;
  int64_t samples = 0;  ///< Along each side of a cell; with 0, one for each pixel.
  float least_side = 0;
  bool largest = false;  ///< Otherwise the mean.

  void fields(auto& visit) {
    visit("height", height), visit("width", width), visit("samples", samples);
    visit("least_side", least_side), visit("largest", largest);
  }
  Result<Type> infer(Inputs in) const;
  void reference(Inputs in, MutableView out) const;
};

}  // namespace hexport
