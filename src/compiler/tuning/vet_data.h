#pragma once

#include "import/source_model.h"
#include "quant/dataset.h"
#include "quant/range.h"

namespace hexport {

/// All that the preprocessing can give.
Range range_of_pixels(const Preprocessing& steps);

/// Refuses calibration data that can only give wrong ranges, and warns of data that probably will.
void vet_calibration_data(const SourceModel& model, const Dataset& data, Reporter& reporter);

}  // namespace hexport
