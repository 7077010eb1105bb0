#pragma once

#include "tasks/vision/preprocess.h"

namespace hexport {

/// A mean and a deviation come in two units: fractions of white, as in torchvision, and levels up to 255, as in Caffe,
/// MMDetection and Detectron. Given steps that would divide levels by 255 first, this returns ones that do not if the
/// statistics are in levels. Fails if their units are mixed.
Preprocessing in_own_units(Preprocessing steps);

/// Whether these are the mean of levels. That of fractions cannot exceed 1.
bool is_mean_of_levels(const std::array<float, 3>& mean);

}  // namespace hexport
