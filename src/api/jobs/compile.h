#pragma once

#include "api/jobs/intake.h"
#include "compiler/decoder/adapter_room.h"
#include "compiler/decoder/divergence.h"
#include "compiler/pipeline/comparison.h"
#include "compiler/pipeline/samples.h"
#include "runtime/sessions/bundle_file.h"

namespace hexport::api {

/// For a language model alone.
struct DecoderCompileOptions {
  std::optional<int64_t> context;
  std::optional<double> max_kl;
  std::optional<int> cache_bits;
  std::vector<int64_t> variants;
  std::optional<uint64_t> part_megabytes;
  RoomWanted room;
  Path adapter;  ///< To merge.
  float adapter_scale = 1;

  friend bool operator==(const DecoderCompileOptions&, const DecoderCompileOptions&) = default;
};

struct CompileOptions : ModelOptions {
  Path output;
  Data calibration;
  std::optional<double> min_cosine;
  std::optional<int> emulate;   ///< Inputs on which to run the whole model on the emulator. With 0, no piece is either.
  uint32_t vtcm_megabytes = 0;  ///< 0 for all that the chip has.
  uint32_t optimization_level = 3;
  int threads = 0;
  DecoderCompileOptions decoder;
};

/// A comparison with the float model.
struct Check {
  Score score;
  std::string how;                       ///< "simulated", "emulated" or "measured".
  std::string inputs;                    ///< In words. Empty if the model was not run whole.
  std::string skipped;                   ///< Why there was none.
  size_t pieces = 0;                     ///< Those that were compared with the simulator, each by itself.
  std::optional<Divergence> divergence;  ///< In place of the score, where tokens are predicted.
};

struct EntryReport {
  Check accuracy;            ///< Of the quantized graph, on inputs that the quantizer was not fitted to.
  Check check;               ///< Of the finished bundle, loaded and run as a user would.
  size_t calibrated_on = 0;  ///< Samples, or tokens.
};

struct CompileReport {
  BundleFile bundle;
  std::vector<EntryReport> entries;
};

/// Imports, quantizes, lowers and writes; loads what was written and checks it; and only then lets the file appear.
CompileReport compile(const CompileOptions& options, Reporter& reporter);

}  // namespace hexport::api
