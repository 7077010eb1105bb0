#pragma once

#include <functional>

#include "models/import/onnx/lengths.h"
#include "models/import/onnx/sources.h"

namespace hexport::onnx {

using Values = std::vector<Value>;
using Integers = std::vector<int64_t>;
using AttributeMap = std::map<std::string_view, const Attribute*>;

/// One node as its operator sees it. Every accessor checks what the file gave, and fails with the reason.
struct Operation {
  const NodeProto& node;
  int64_t opset;
  AttributeMap attributes;
  Values inputs;
  Values outputs;  ///< An operator returns the first, and sets the others.
  Graph& graph;
  Constants& constants;
  Lengths& lengths;
  Sources& sources;

  /// Imports a subgraph in the node's place. Outputs that an obstacle hides are none.
  std::function<Values(const GraphProto&, const Values&)> expand;

  Value input(size_t index) const;
  Value input(size_t index, int least_rank, int most_rank = kMaxRank) const;
  Value optional(size_t index) const { return index < inputs.size() ? inputs[index] : Value(); }

  /// An input that shapes the result, and so must be known now.
  bool is_known(size_t index) const { return optional(index).is_constant() && !lengths.varies(inputs[index]); }
  void require_known(size_t index) const;
  Tensor known(size_t index) const;
  Integers known_integers(size_t index) const;
  std::vector<float> known_floats(size_t index) const;
  int64_t known_integer(size_t index) const;

  /// A constant input with its axes reordered, and with its encoding if it has one that fits that order.
  Value weights(size_t index, const Dims& order) const;

  bool wants(size_t output) const { return output < node.outputs.size() && !node.outputs[output].empty(); }
  void set_output(size_t index, Value value);

  // Attributes. Without a fallback they are required.
  bool has(std::string_view name) const { return attributes.contains(name); }
  const Attribute& attribute(std::string_view name) const;
  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {}) const;
  bool flag(std::string_view name, bool fallback = false) const { return integer(name, fallback) != 0; }
  float real(std::string_view name, std::optional<float> fallback = {}) const;
  std::string_view text(std::string_view name, std::string_view fallback) const;
  const GraphProto& subgraph(std::string_view name) const;

  /// Which of the options an attribute names. The first is the default.
  size_t choice(std::string_view name, std::initializer_list<std::string_view> options) const;

  /// An integer from 1 to kMaxExtent.
  int64_t extent(std::string_view name, std::optional<int64_t> fallback = {}) const;

  /// `count` integers from `least` to kMaxExtent, which are all `least` by default.
  Integers extents(std::string_view name, size_t count, int64_t least) const;

  /// The attribute "axis", as an axis of the first input.
  int axis(std::optional<int64_t> fallback) const;

  /// A list that older opsets have as an attribute and newer ones as an input. Empty if it is neither.
  Integers list(std::string_view name, size_t index) const;
};

/// Counts a negative axis from the end, and checks it.
int axis_within(int64_t axis, int rank);

/// The same for several, which must differ.
Dims axes_within(const Integers& axes, int rank);

}  // namespace hexport::onnx
