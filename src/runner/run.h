#pragma once

#include <vector>

#include "platform/file.h"

namespace hexport::runner {

struct RunOptions {
  Path bundle;
  std::vector<Path> inputs;
  Path output;
  int threads = 0;
};

/// Runs a bundle on every input and saves the outputs. Returns what to print.
std::string run(const RunOptions& options);

}  // namespace hexport::runner
