#pragma once

#include "api/run/device_sessions.h"
#include "compiler/pipeline/decoder/decoder_data.h"
#include "compiler/pipeline/verification.h"

namespace hexport::api {

struct VerifyOptions {
  SessionOptions session;
  std::string against;
  std::string head;  ///< As it was given to `compile`.
  Data data;
  Path labels;
  std::vector<std::string> texts;  ///< To match the photos with.
  Path report;
  std::optional<double> min_cosine;
  std::optional<double> max_kl;
  DecoderTrial trial;
  Path adapter;
  float adapter_scale = 1;
};

struct VerifyReport : Verification {
  BundleFile bundle;
  uint32_t entry = 0;
  std::string title;
  Backend backend;
  double fastest_ms = HUGE_VAL;        ///< Of the runs on this host.
  std::optional<std::string> failure;  ///< How it missed the gate.
  Path page;
};

/// Compares a bundle with the float model that it is said to come from.
VerifyReport verify(const VerifyOptions& options, Reporter& reporter);

}  // namespace hexport::api
