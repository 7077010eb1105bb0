#pragma once

#include "compiler/comparison.h"
#include "compiler/intake.h"
#include "engine/bundle_file.h"

namespace hexport {

struct CompileOptions : ModelOptions {
  Path output;
  std::vector<Path> calibration;
  std::optional<double> min_cosine;
  std::optional<int> emulate;   ///< Inputs to check on the emulator. By default one, unless that would take minutes.
  uint32_t vtcm_megabytes = 0;  ///< 0 for all that the chip has.
  uint32_t optimization_level = 3;
  int threads = 0;
};

/// How one entry of the finished bundle compared with the float model.
struct EntryCheck {
  std::string entry;
  size_t inputs = 0;
  std::string how;      ///< "emulated" or "measured".
  std::string skipped;  ///< Why there were no inputs.
  bool on_noise = false;
  std::vector<Agreement> agreements;
};

struct CompileReport {
  BundleFile bundle;
  size_t calibration_inputs = 0;
  std::vector<EntryCheck> checks;
};

/// Imports, quantizes, lowers and writes; loads what was written and checks it; and only then lets the file appear.
CompileReport compile(const CompileOptions& options, Reporter& reporter);

}  // namespace hexport
