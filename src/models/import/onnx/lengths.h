#pragma once

// A tensor whose shape depends on the data, such as NonZero's result, is held at its largest: that is its capacity.
// Beside it, a scalar for each axis that varies says how many entries count. The rest is padding, and holds anything.

#include "models/import/onnx/bounds.h"
#include "models/import/onnx/constants.h"

namespace hexport::onnx {

struct Extent {
  int64_t most = 1;
  Value length;  ///< i64; none if the axis always has `most` entries.

  bool is(int64_t fixed) const { return !length && most == fixed; }
};
using Extents = std::vector<Extent>;

Shape capacity_of(const Extents& extents);

class Lengths {
 public:
  Lengths(Graph& graph, Constants& constants) : graph_(graph), constants_(constants), bounds_(graph) {}

  bool varies(Value x) const { return x && extents_.contains(x.id()); }
  Extents of(Value x) const;

  /// x as a tensor of these extents, cut or padded to their capacity.
  Value with(Value x, const Extents& extents);

  /// The extent that an integer scalar gives. None if nothing bounds it.
  std::optional<Extent> measure(Value scalar);
  Extent measure(Value scalar, int64_t most);

  /// As i64: a scalar, and a vector.
  Value length_of(const Extent& extent) const;
  Value shape_of(Value x) const;

  /// A bool that broadcasts over x, and is false in the padding of one axis.
  Value counts(Value x, int axis) const;

  /// x with this value in the padding of one axis.
  Value filled(Value x, int axis, double value) const;

  /// A constant, if the lengths that it is computed from make no difference to it.
  Value settled(Value x);

  /// What stands for x as an output of the graph.
  Value as_output(Value x) const;

  /// The indices of a bool vector's true entries. Exporters ask again for each tensor that one mask picks from.
  Value find_true(Value mask);

  /// A choice's indices up to the first -1.
  Value up_to_end(Value indices);

 private:
  Graph& graph_;
  Constants& constants_;
  Bounds bounds_;
  std::unordered_map<NodeId, Extents> extents_;
  std::unordered_map<NodeId, Value> found_;
};

}  // namespace hexport::onnx
