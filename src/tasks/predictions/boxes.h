#pragma once

#include <array>

#include "support/common/tensor.h"
#include "tasks/predictions/decoding.h"
#include "tasks/vision/preprocess.h"

namespace hexport {

/// Left, top, right and bottom, in pixels.
using Box = std::array<float, 4>;

double area_of(const Box& box);
double shared_area(const Box& a, const Box& b);

/// The intersection over the union.
double overlap_of(const Box& a, const Box& b);

struct Detection {
  int32_t index = 0;  ///< Of its class.
  float score = 0;
  Box box{};
};

/// That of the library which such models come from.
float usual_threshold(Layout layout);

/// Those whose score is above the threshold, the best first. `read` holds the decoding's outputs, as f32.
std::vector<Detection> find_boxes(const Decoding& decoding, const std::vector<Tensor>& read, const Framing& framing,
                                  float threshold);

}  // namespace hexport
