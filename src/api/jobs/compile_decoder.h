#pragma once

#include "api/jobs/compile.h"
#include "compiler/decoder/divergence.h"
#include "compiler/model/decoder_model.h"

namespace hexport {

struct DecoderCheck {
  Divergence divergence;
  std::string how;      ///< "simulated", "emulated" or "measured".
  std::string skipped;  ///< Why there was none.
  size_t pieces = 0;    ///< Those that were compared with the simulator, each by itself.
};

struct DecoderReport {
  BundleFile bundle;
  size_t calibration_tokens = 0;
  DecoderCheck accuracy;  ///< On text that the quantizer was not fitted to, if there was enough.
  DecoderCheck check;     ///< Of Qualcomm's compiled graphs.
  std::optional<EntryReport> encoder;
};

/// Throws a UsageError if the options include any that are for other kinds of model, or a precision that the target
/// lacks for a decoder. Returns the precision; "auto" is the target's usual one.
std::string decoder_precision(const ModelOptions& options);

/// As `compile`, for a language model.
DecoderReport compile_decoder(DecoderModel model, const CompileOptions& options, Reporter& reporter);

}  // namespace hexport
