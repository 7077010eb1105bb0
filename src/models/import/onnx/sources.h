#pragma once

#include <unordered_map>

#include "compiler/ir/graph.h"

namespace hexport::onnx {

/// What some values stood for in the model, which their types in the graph no longer say.
struct Sources {
  /// A float tensor and the scale that DynamicQuantizeLinear found for it.
  struct Unrounded {
    Value values, scale;
  };

  /// Otherwise the readers of DynamicQuantizeLinear take the floats, which the target will round in its own way.
  bool keeps_dynamic_rounding = false;

  std::unordered_map<NodeId, Unrounded> dynamic_codes;
  std::unordered_map<NodeId, Value> integer_sums;            ///< The floats that each was cast from.
  std::unordered_map<NodeId, std::vector<Value>> sequences;  ///< By an empty constant that stands for each.
};

}  // namespace hexport::onnx
