// The small jobs, whose results are only for people to read.
#pragma once

#include "api/run/run.h"
#include "compiler/pipeline/options.h"

namespace hexport::api {

struct OpPackageOptions : ModelOptions {
  Path output;
};

struct InstallOptions {
  std::vector<Path> wheels;  ///< With none, they are downloaded.
};

Answer inspect(const InspectOptions& options, Reporter& reporter);
Answer op_package(const OpPackageOptions& options, Reporter& reporter);
Answer install_libraries(const InstallOptions& options, Reporter& reporter);

}  // namespace hexport::api
