#pragma once

#include "decoder/excerpts.h"
#include "import/decoder/decoder_model.h"
#include "support/reporter.h"

namespace hexport {

struct CalibrationText {
  Excerpts fitting;
  Excerpts held_out;  ///< The same, if there is too little to spare any.
};

/// Takes an even spread of the text, so that time and memory do not grow with it. Empty if there are no sources.
CalibrationText read_calibration_text(const std::vector<Path>& sources, const DecoderModel& model, int64_t context,
                                      Reporter& reporter);

}  // namespace hexport
