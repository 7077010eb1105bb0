#pragma once

#include <variant>

#include "api/deploy/output_difference.h"
#include "api/run/generate.h"

namespace hexport::api {

struct DeployOptions {
  SessionOptions session;  ///< Its backend is the host's, to compare with.
  std::string device;
  std::vector<Path> inputs;
  PredictOptions predict;
  GenerateOptions generation;  ///< For a language model, in place of inputs.
  Path output;
  std::optional<int> runs;
  bool compare = true;
  std::optional<double> min_cosine;
};

/// How far two replies go alike.
struct TokenDifference {
  int64_t same = 0, compared = 0;
};

/// The device's results beside this host's.
struct HostComparison {
  Backend backend;
  std::variant<OutputDifference, TokenDifference> difference;
  double least_cosine = 0;
  bool passed = false;
};

struct DeployReport {
  BundleFile bundle;
  std::string device;  ///< As it was given.
  Json run;            ///< What the runner there answered, with the host's paths.
  uint32_t timed_entry = 0;
  std::optional<HostComparison> comparison;
  Path log;  ///< Of the times, or of the replies.
};

/// Sends a bundle to a device, runs it there on the inputs or the prompt, and fetches and checks the results.
DeployReport deploy(const DeployOptions& options, Reporter& reporter);

/// Its half for a prompt.
DeployReport send_prompt(const DeployOptions& options, Reporter& reporter);

Answer describe(const DeployReport& report);

/// The parts of that text which the log keeps: all that is said of the times, and the replies alone.
Answer describe_run(const DeployReport& report);
std::string replies_in(const Json& run);

inline constexpr const char* kMeanTime = "Avg Inference Time";

}  // namespace hexport::api
