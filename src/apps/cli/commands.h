#pragma once

#include "api/jobs/compile.h"
#include "api/jobs/fit_files.h"
#include "api/jobs/verify_decoder.h"
#include "apps/runner/device_commands.h"
#include "apps/runner/generate_command.h"

namespace hexport::cli {

struct VerifyOptions {
  SessionOptions session;
  std::string against;
  std::string head;
  std::vector<Path> data;
  Path labels;
  Path report;
  std::optional<double> min_cosine;
  std::optional<double> max_kl;
  DecoderTrial trial;  ///< But for its data.
  Path adapter;
  float adapter_scale = 1;
};

struct ExportOptions {
  Path bundle;
  std::string kind;
  Path output;
  std::optional<ImageSize> size;
  bool for_emulator = false;
};

struct OpPackageOptions : ModelOptions {
  Path output;
};

struct DeployOptions {
  SessionOptions session;  ///< Its backend is the host's, to compare with.
  std::string device;
  std::vector<Path> inputs;
  GenerateOptions generation;  ///< For a language model, in place of inputs.
  Path output;
  std::optional<int> runs;
  bool compare = true;
  std::optional<double> min_cosine;
};

struct DoctorOptions {
  std::optional<std::string> device;
  bool self_test = false;
  Path report;
  std::optional<std::string> explain;
};

Answer sdk_install_command(const std::vector<Path>& wheels, Reporter& reporter);
Answer check_command(const ModelOptions& options, Reporter& reporter);
Answer compile_command(const CompileOptions& options, Reporter& reporter);
Answer verify_command(const VerifyOptions& options, Reporter& reporter);
Answer inspect_command(const Path& file, Reporter& reporter);
Answer export_command(const ExportOptions& options, Reporter& reporter);
Answer deploy_command(const DeployOptions& options, Reporter& reporter);
Answer deploy_language_model(const DeployOptions& options, Reporter& reporter);
Answer doctor_command(const DoctorOptions& options, Reporter& reporter);
Answer fit_command(const FitRequest& request, Reporter& reporter);
Answer op_package_command(const OpPackageOptions& options, Reporter& reporter);

}  // namespace hexport::cli
