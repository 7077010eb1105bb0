// The input is an ONNX file, which may have its external data in weights.bin.

#include "fuzz/scratch.h"
#include "fuzz/small_graph.h"
#include "fuzz/targets.h"
#include "models/import/onnx/import.h"
#include "models/import/onnx/summary.h"

namespace hexport::fuzz {

void try_onnx(std::string_view input) {
  static const Scratch scratch;
  static const Path weights = scratch.write("weights.bin", "", 256);
  const Path file = scratch.write("model.onnx", input);
  const OnnxSummary summary = describe_onnx(file);

  ImportOptions options;
  if (summary.metadata.contains("photos")) options = {.size = ImageSize{6, 4}, .mean = {0.5f}, .resize = "crop:8"};
  if (summary.metadata.contains("pinned")) options = {.outputs = {"y"}, .shapes = {{"x", {2, 3}}, {"n", {3}}}};
  Reporter silent;
  const Component model = import_onnx(file, options, silent);
  if (model.obstacles.empty()) interpret_if_small(model.graph(), {});
}

}  // namespace hexport::fuzz
