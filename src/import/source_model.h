#pragma once

#include <functional>
#include <map>
#include <optional>

#include "graph/graph.h"
#include "support/custom_op.h"
#include "support/obstacle.h"
#include "support/reporter.h"
#include "vision/preprocess.h"

namespace hexport {

/// The tokens of an output [1, prefix + rows * columns, channels] as patches of the image.
struct PatchGrid {
  int prefix = 0;
  int rows = 0;
  int columns = 0;
};

struct ImportOptions {
  std::optional<ImageSize> size;     ///< Run the network on whole photos at this size, instead of its own.
  std::vector<int> layers;           ///< Blocks, from 0, whose normed patch features become outputs too.
  std::string head;                  ///< An ONNX file whose inputs are outputs of the model, by name.
  std::vector<std::string> outputs;  ///< Those to keep; with none, all.

  // For ONNX models.
  std::map<std::string, Shape> shapes;  ///< By input; or, with one extent, by the name of a free dimension.
  std::vector<float> mean, std;         ///< Of pixels scaled to [0, 1]. With these, or a resize rule, it takes photos.
  std::string resize;                   ///< "stretch", "crop", or "crop:N" to resize the shortest edge to N first.

  /// The types of a custom op's outputs, if a plug-in knows the op. Otherwise the file's own are used.
  std::function<std::optional<std::vector<Type>>(const CustomOp&)> infer_custom;
};

/// A model as its author trained it: a float graph with the source's names and layouts, and what goes with it.
struct SourceModel {
  Graph graph;
  std::optional<Preprocessing> preprocessing;
  std::map<std::string, PatchGrid> grids;  ///< By output.
  std::vector<std::string> labels;
  std::vector<CustomOp> custom_ops;  ///< By their Call's callee.

  /// All that could not be imported, custom ops aside. With any, the graph may lack outputs and is only good to check.
  std::vector<Obstacle> obstacles;

  std::string name;
  std::string revision;
  std::string architecture;
  uint64_t float_bytes = 0;
};

/// `model` is an ONNX file, a checkpoint's folder, or a checkpoint's id on the Hugging Face Hub.
SourceModel import_model(const std::string& model, const ImportOptions& options, Reporter& reporter);

}  // namespace hexport
