#pragma once

#include "models/import/import_model.h"
#include "models/import/onnx/model.h"

namespace hexport::onnx {

/// The extents of free dimensions, by name.
using Symbols = std::map<std::string_view, int64_t>;

/// Absent unless the element type and every extent are known.
Type type_of(const ValueInfo& value, const Symbols& symbols);

struct PinnedInputs {
  std::vector<Type> types;  ///< Absent where there is an obstacle.
  Symbols symbols;
  std::vector<Obstacle> obstacles;
};

/// Gives every input a static type, from the file, the options, and a batch that is 1 by default.
PinnedInputs pin_inputs(const std::vector<ValueInfo>& inputs, const ImportOptions& options);

}  // namespace hexport::onnx
