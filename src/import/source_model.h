#pragma once

#include <map>
#include <optional>

#include "graph/graph.h"
#include "support/reporter.h"
#include "vision/preprocess.h"

namespace hexport {

struct ImageSize {
  int width = 0;
  int height = 0;

  friend bool operator==(ImageSize, ImageSize) = default;
};

/// The tokens of an output [1, prefix + rows * columns, channels] as patches of the image.
struct PatchGrid {
  int prefix = 0;
  int rows = 0;
  int columns = 0;
};

struct ImportOptions {
  std::optional<ImageSize> size;  ///< Run the network on whole photos at this size, instead of its own.
  std::vector<int> layers;        ///< Blocks, from 0, whose normed patch features become outputs too.
};

/// A model as its author trained it: a float graph with the source's names and layouts, and what goes with it.
struct SourceModel {
  Graph graph;
  std::optional<Preprocessing> preprocessing;
  std::map<std::string, PatchGrid> grids;  ///< By output.
  std::vector<std::string> labels;

  std::string name;
  std::string revision;
  std::string architecture;
  uint64_t float_bytes = 0;
};

/// `model` is a checkpoint's folder, or its id on the Hugging Face Hub.
SourceModel import_model(const std::string& model, const ImportOptions& options, Reporter& reporter);

}  // namespace hexport
