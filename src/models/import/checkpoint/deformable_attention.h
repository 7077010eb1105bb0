#pragma once

#include "models/import/checkpoint/network.h"

namespace hexport {

struct DeformableSettings {
  int64_t heads = 0;
  std::vector<Shape> levels;  ///< Of the images whose pixels are the tokens, in their order.
  float reach = 0.5f;         ///< An offset as large as a level's number of points goes this far, in sizes of the box.
};

/// Each query [batch, n, channels] samples each level of the tokens at a few points about its box [batch, n, 4], which
/// is a centre and a size in shares of the image.
Value attend_deformably(Network& network, const std::string& layer, const DeformableSettings& settings, Value queries,
                        Value boxes, Value tokens);

}  // namespace hexport
