#pragma once

#include "compiler/decoder/adapter_room.h"
#include "compiler/model/import_options.h"
#include "compiler/pipeline/samples.h"
#include "runtime/sessions/extensions.h"

namespace hexport {

/// A model, and where it is to go: all that decides whether it can.
struct ModelOptions {
  std::string model;
  std::string target = "iq-9075";
  std::string precision = "auto";
  std::vector<ImageSize> sizes;  ///< An entry for each; none for the model's own size.
  ImportOptions import;          ///< Its size is taken from those.
  Extensions extensions;
  bool allow_cpu_fallback = false;
};

/// For a language model alone.
struct DecoderCompileOptions {
  std::optional<int64_t> context;
  std::optional<double> max_kl;
  std::optional<int> cache_bits;
  std::vector<int64_t> variants, contexts;
  std::optional<uint64_t> part_megabytes;
  RoomWanted room;
  Path adapter;  ///< To merge.
  float adapter_scale = 1;

  friend bool operator==(const DecoderCompileOptions&, const DecoderCompileOptions&) = default;
};

struct CompileOptions : ModelOptions {
  Path output;
  Data calibration;
  std::optional<double> min_cosine;
  std::optional<int> emulate;   ///< Inputs on which to run the whole model on the emulator. With 0, no piece is either.
  uint32_t vtcm_megabytes = 0;  ///< 0 for all that the chip has.
  uint32_t optimization_level = 3;
  bool byte_inputs = false;
  int threads = 0;
  DecoderCompileOptions decoder;
};

}  // namespace hexport
