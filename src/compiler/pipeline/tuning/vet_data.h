#pragma once

#include "compiler/model/model.h"
#include "compiler/quant/dataset.h"
#include "compiler/quant/range.h"

namespace hexport {

/// All that the preprocessing can give.
Range range_of_pixels(const Preprocessing& steps);

/// Refuses calibration data that can only give wrong ranges, and warns of data that probably will.
void vet_calibration_data(const Component& model, const Dataset& data, Reporter& reporter);

}  // namespace hexport
