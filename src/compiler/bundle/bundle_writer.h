#pragma once

#include <set>

#include "compiler/model/model.h"
#include "compiler/quant/transforms/transform.h"
#include "runtime/generation/stored_model.h"
#include "runtime/qnn/spec.h"
#include "support/platform/file.h"

namespace hexport {

/// A graph that Qualcomm's compiler has compiled.
struct NpuCallee {
  qnn::Compiled compiled;
  qnn::ContextInfo context;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::set<std::string> op_packages;
  size_t graph = 0;  ///< Which of the context's. Callees with the same binary share its section.
};

struct BundleEntry {
  std::string name;
  Graph program;
  std::optional<Graph> quantized;
  std::optional<Preprocessing> preprocessing;
  std::map<std::string, PatchGrid> grids;
  std::vector<Obstacle> fallbacks;
  std::string precision;
  Recipe recipe;
  std::vector<std::string> formulation;
  int32_t tokens = 0;
  std::vector<int32_t> parts;
  bool guards_inputs = false;
  std::vector<std::string> narrowed;
  int32_t shorter_context = 0;
  size_t witnesses = 0;  ///< How many of its graphs' last outputs are those.
  std::vector<std::string> head, tail;
  std::vector<uint8_t> padded_axes;
};

struct BundleLanguageModel {
  Language language;
  DecoderLimits limits;
  RopeSettings rope;
  uint64_t cache_bytes = 0;
  std::vector<Graph> stages;
  std::vector<Recipe> recipes;
  std::vector<int32_t> part_ends;
  Tensor embedding;
  AdapterRoom room;
  std::string merged_adapter;
  std::optional<Vision> vision;  ///< Its encoder is the last entry.
  int32_t cache_bits = 0;
};

/// What core/executor/bundle.fbs describes.
struct BundleContents {
  std::vector<BundleEntry> entries;
  std::vector<CustomOp> custom_ops;  ///< The first callees.
  std::vector<NpuCallee> callees;    ///< Those that follow.
  std::vector<std::string> labels;
  std::string target;
  std::string precision;
  std::string model;
  std::string revision;
  std::string architecture;
  uint64_t float_bytes = 0;
  std::optional<BundleLanguageModel> language_model;
  Decoding decoding;
  std::optional<TextSettings> text;
  std::string import_options = "{}";
  std::vector<std::string> needs;
};

/// Plans each program's memory and writes the bundle. Equal contents give equal bytes.
void write_bundle(const BundleContents& contents, OutputFile& file);

}  // namespace hexport
