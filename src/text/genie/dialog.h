#pragma once

#include <optional>

#include "qnn/config_file.h"
#include "text/kv_cache.h"
#include "text/rope.h"
#include "text/sampler.h"

namespace hexport {

/// A number that a dialog's config states and that its binaries know too.
struct Claim {
  std::string field;
  int64_t value = 0;  ///< 0 if the config does not say.
};

/// What the config of a dialog with Qualcomm's Genie asks for. Its paths have been found.
struct GenieDialog {
  Path config, tokenizer, extensions;
  std::vector<Path> binaries;

  Claim context, vocabulary, head_size, rope_pairs;
  Claim soc_model, arch;  ///< From the extensions.
  RopeSettings rope;      ///< But for its head size.

  std::vector<Token> prefix, stop_tokens;
  Sampling sampling;
  int64_t max_tokens = INT64_MAX;

  qnn::Settings npu;
  KvUpdate kv_update = KvUpdate::kSmartMask;
  bool maps_binaries = true;
  std::vector<uint32_t> preferred_cpus;

  std::vector<std::string> idle_keys;  ///< Those that ask for something that does not happen here.
  std::vector<std::string> warnings;   ///< Of the extensions.
};

/// Fails on an unknown key, and on one that asks for a model other than the one that hexport would run.
GenieDialog read_genie_dialog(const Path& config);

}  // namespace hexport
