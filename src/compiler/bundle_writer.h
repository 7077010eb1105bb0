#pragma once

#include <set>

#include "import/source_model.h"
#include "platform/file.h"
#include "qnn/spec.h"
#include "quant/transforms/transform.h"

namespace hexport {

/// A graph that Qualcomm's compiler has compiled.
struct NpuCallee {
  qnn::Compiled compiled;
  qnn::ContextInfo context;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::set<std::string> op_packages;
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
};

/// What runtime/bundle.fbs describes.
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
};

/// Plans each program's memory and writes the bundle. Equal contents give equal bytes.
void write_bundle(const BundleContents& contents, OutputFile& file);

}  // namespace hexport
