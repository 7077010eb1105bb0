#pragma once

#include "tasks/predictions/prediction.h"
#include "tasks/vision/image.h"

namespace hexport {

/// The photo with labelled boxes, or tinted by its mask under a legend; or with its depth beside it, in colours that
/// brighten as the number rises.
Image draw_prediction(Image photo, const Prediction& prediction, const std::vector<std::string>& labels);

}  // namespace hexport
