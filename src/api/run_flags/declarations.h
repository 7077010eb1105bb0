// Each of a job's options is declared once, with its name, its help and its limits. The command line parses words into
// the declaration, and Python sets the options by name.
#pragma once

#include "api/run/generate.h"
#include "api/run/run.h"
#include "api/server/serve.h"

namespace CLI {  // NOLINT(readability-identifier-naming): CLI11's, whose header is slow to compile.
class App;
}

namespace hexport::api {

// The options and the reporter are borrowed.
void declare(CLI::App& command, RunOptions& options, Reporter& reporter);
void declare(CLI::App& command, BenchOptions& options, Reporter& reporter);
void declare(CLI::App& command, GenerateOptions& options, Reporter& reporter);
void declare(CLI::App& command, ServeOptions& options, Reporter& reporter);
void declare(CLI::App& command, InspectOptions& options, Reporter& reporter);

}  // namespace hexport::api
