// As api/run_flags/declarations.h, for the jobs that only a host has.
#pragma once

#include "api/deploy/deploy.h"
#include "api/deploy/doctor/doctor.h"
#include "api/jobs/compile.h"
#include "api/jobs/export.h"
#include "api/jobs/fit.h"
#include "api/jobs/tools.h"
#include "api/jobs/verify.h"
#include "api/run_flags/declarations.h"

namespace hexport::api {

void declare(CLI::App& command, ModelOptions& options, Reporter& reporter);
void declare(CLI::App& command, CompileOptions& options, Reporter& reporter);
void declare(CLI::App& command, VerifyOptions& options, Reporter& reporter);
void declare(CLI::App& command, ExportOptions& options, Reporter& reporter);
void declare(CLI::App& command, DeployOptions& options, Reporter& reporter);
void declare(CLI::App& command, DoctorOptions& options, Reporter& reporter);
void declare(CLI::App& command, OpPackageOptions& options, Reporter& reporter);
void declare(CLI::App& command, InstallOptions& options, Reporter& reporter);
void declare(CLI::App& command, FitRequest& request, Reporter& reporter);

/// Values for options, which go by their flags' names: "--min-cosine", or "model". A switch takes "true".
using NamedOptions = std::vector<std::pair<std::string, std::vector<std::string>>>;

/// Holds the values to the declaration that `declare_options` makes, as the command line would, but that the data is
/// left for the caller to give. Throws UsageError.
void set_by_name(const NamedOptions& named, const std::function<void(CLI::App&)>& declare_options);

template <class Options>
Options options_from(const NamedOptions& named, Reporter& reporter) {
  Options options;
  set_by_name(named, [&](CLI::App& command) { declare(command, options, reporter); });
  return options;
}

}  // namespace hexport::api
