#pragma once

#include "compiler/compile.h"

namespace hexport::cli {

struct Answer;

/// Which entry of which bundle to run, and where.
struct SessionOptions {
  Path bundle;
  std::string backend = "auto";
  std::optional<ImageSize> size;
  int threads = 0;
  Extensions extensions;
};

struct RunOptions {
  SessionOptions session;
  std::vector<Path> inputs;
  Path output;
  bool picture = false;
  bool save_inputs = false;
};

struct VerifyOptions {
  SessionOptions session;
  std::string against;
  std::string head;
  std::vector<Path> data;
  Path labels;
  Path report;
  std::optional<double> min_cosine;
};

struct BenchOptions {
  SessionOptions session;
  std::optional<int> runs;
};

struct ExportOptions {
  Path bundle;
  std::string kind;
  Path output;
  std::optional<ImageSize> size;
};

struct OpPackageOptions : ModelOptions {
  Path output;
};

Answer sdk_install_command(const std::vector<Path>& wheels, Reporter& reporter);
Answer check_command(const ModelOptions& options, Reporter& reporter);
Answer compile_command(const CompileOptions& options, Reporter& reporter);
Answer run_command(const RunOptions& options, Reporter& reporter);
Answer verify_command(const VerifyOptions& options, Reporter& reporter);
Answer bench_command(const BenchOptions& options, Reporter& reporter);
Answer inspect_command(const Path& file);
Answer export_command(const ExportOptions& options, Reporter& reporter);
Answer op_package_command(const OpPackageOptions& options, Reporter& reporter);

}  // namespace hexport::cli
