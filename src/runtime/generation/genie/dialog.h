#pragma once

#include <optional>

#include "core/base/dtype.h"
#include "runtime/generation/kv_cache.h"
#include "runtime/generation/rope.h"
#include "runtime/generation/sampler.h"
#include "runtime/qnn/config_file.h"

namespace hexport {

/// A number that a dialog's config states and that its binaries know too.
struct Claim {
  std::string field;
  int64_t value = 0;  ///< 0 if the config does not say.
};

/// How the rows are stored that graphs take in place of token ids.
struct GenieEmbedding {
  Claim size;                 ///< The numbers in a row.
  DType dtype = DType::kF32;  ///< kNone if rows are codes in the encoding of the graphs' own input.
  Path table;                 ///< A raw row for each token; empty if the config names none.

  /// For a table of integers: real = (stored + offset) * scale. The scale is 0 if the config does not say.
  float scale = 0;
  int32_t offset = 0;
};

/// A LoRA adapter in the form that Qualcomm's tools make.
struct GenieAdapter {
  std::string name;
  std::vector<Path> sections;       ///< One for each binary, in their order; empty for one that it leaves alone.
  std::vector<std::string> alphas;  ///< The names of the alpha tensor's elements, if the config gives any.
};

/// What the config of a dialog with Qualcomm's Genie asks for. Its paths have been found.
struct GenieDialog {
  Path config, tokenizer, extensions;
  std::vector<Path> binaries;

  Claim context, vocabulary, head_size, rope_pairs;
  Claim highest_token;  ///< Of those that it names.
  Claim arch;           ///< From the extensions, as is the chip.
  const qnn::Chip* chip = nullptr;
  RopeSettings rope;  ///< But for its head size.

  std::optional<GenieEmbedding> embedding;

  std::vector<GenieAdapter> adapters;  ///< None is applied until it is asked for.
  std::string alpha_tensor;            ///< The input that scales an adapter; empty if there is none.
  bool lazy_adapters = false;          ///< A section waits until its graph runs.

  std::vector<Token> prefix, stop_tokens;
  Sampling sampling;
  int64_t max_tokens = INT64_MAX;

  qnn::Settings npu;
  KvUpdate kv_update = KvUpdate::kSmartMask;
  bool maps_binaries = true;
  std::vector<uint32_t> preferred_cpus;

  std::vector<std::string> idle_keys;     ///< Those that ask for something that does not happen here.
  std::vector<std::string> unknown_keys;  ///< Those that were passed over.
  std::vector<std::string> warnings;      ///< Of the extensions.
};

/// Fails on an unknown key that may change the answer, and on one that asks for a model other than the one that hexport
/// would run.
GenieDialog read_genie_dialog(const Path& config);

}  // namespace hexport
