#pragma once

#include "compiler/decoder/excerpts.h"
#include "compiler/pipeline/decoder/decoder_data.h"
#include "compiler/quant/dataset.h"

namespace hexport {

struct CalibrationText {
  Excerpts fitting;
  Excerpts held_out;  ///< The same, if there is too little to spare any.
};

/// Takes an even spread of the data, so that time and memory do not grow with it. Photos and embeddings come with what
/// the model itself says about them. Empty if there is no data.
CalibrationText make_calibration_text(const DecoderData& data, const Model& model, int64_t context,
                                      const Machine& machine, Reporter& reporter);

/// For an encoder: whole photos and details of photos, by turns.
Dataset calibration_tiles(const Data& photos, const Sight& sight);

}  // namespace hexport
