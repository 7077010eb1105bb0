#include "models/import/onnx/operation.h"

#include "compiler/ir/build.h"
#include "support/common/failure.h"
#include "support/common/text.h"

namespace hexport::onnx {
namespace {

template <class T>
T only_item(const std::vector<T>& items, std::string_view name) {
  if (items.size() != 1) fail("its attribute '{}' has the wrong type", name);
  return items[0];
}

int64_t extent_from(int64_t least, int64_t value, std::string_view name) {
  if (value < least || value > kMaxExtent) fail("its attribute '{}' cannot be {}", name, value);
  return value;
}

}  // namespace

Value Operation::input(size_t index) const {
  if (!optional(index)) fail("its input {} is missing", index);
  return inputs[index];
}

Value Operation::input(size_t index, int least_rank, int most_rank) const {
  const Value value = input(index);
  if (value.rank() >= least_rank && value.rank() <= most_rank) return value;
  fail("its input '{}' is {}, and hexport takes a rank of {} here", node.inputs[index], to_string(value.type()),
       least_rank == most_rank ? std::to_string(least_rank) : fmt::format("{} to {}", least_rank, most_rank));
}

void Operation::require_known(size_t index) const {
  if (input(index) && is_known(index)) return;
  fail(
      "its input '{}' is only known at run time, and hexport needs it to compile\n  export the model with a constant "
      "there",
      node.inputs[index]);
}

Tensor Operation::known(size_t index) const {
  require_known(index);
  return constants.read(input(index));
}

Integers Operation::known_integers(size_t index) const { return elements_of<int64_t>(known(index)); }

std::vector<float> Operation::known_floats(size_t index) const { return elements_of<float>(known(index)); }

int64_t Operation::known_integer(size_t index) const {
  const Integers values = known_integers(index);
  if (values.size() != 1) fail("its input '{}' must be one number", node.inputs[index]);
  return values[0];
}

Value Operation::weights(size_t index, const Dims& order) const {
  if (const QuantizedWeights* source = constants.quantized(input(index))) {
    const auto [codes, encoding, scaled_axis] = source->transposed(order);
    if (scaled_axis == 0 || !encoding.per_channel()) return graph.add_constant(codes, encoding);
  }
  return transpose(input(index), order);
}

void Operation::set_output(size_t index, Value value) {
  if (index < outputs.size()) outputs[index] = value;
}

const Attribute& Operation::attribute(std::string_view name) const {
  if (!has(name)) fail("its attribute '{}' is missing", name);
  return *attributes.at(name);
}

int64_t Operation::integer(std::string_view name, std::optional<int64_t> fallback) const {
  return fallback && !has(name) ? *fallback : only_item(attribute(name).integers, name);
}

float Operation::real(std::string_view name, std::optional<float> fallback) const {
  return fallback && !has(name) ? *fallback : only_item(attribute(name).floats, name);
}

std::string_view Operation::text(std::string_view name, std::string_view fallback) const {
  return has(name) ? only_item(attribute(name).strings, name) : fallback;
}

const GraphProto& Operation::subgraph(std::string_view name) const {
  if (!attribute(name).graph) fail("its attribute '{}' is not a graph", name);
  return *attribute(name).graph;
}

size_t Operation::choice(std::string_view name, std::initializer_list<std::string_view> options) const {
  const std::string_view chosen = text(name, *options.begin());
  const auto* found = std::ranges::find(options, chosen);
  if (found != options.end()) return found - options.begin();
  fail("its {} is '{}'\n  export the model with one of: {}", name, chosen, join({options.begin(), options.end()}));
}

int64_t Operation::extent(std::string_view name, std::optional<int64_t> fallback) const {
  return extent_from(1, integer(name, fallback), name);
}

Integers Operation::extents(std::string_view name, size_t count, int64_t least) const {
  Integers values = has(name) ? attribute(name).integers : Integers(count, least);
  if (values.size() != count) fail("its attribute '{}' needs {}", name, counted(count, "value"));
  for (const int64_t value : values) extent_from(least, value, name);
  return values;
}

int Operation::axis(std::optional<int64_t> fallback) const {
  return axis_within(integer("axis", fallback), input(0).rank());
}

Integers Operation::list(std::string_view name, size_t index) const {
  if (optional(index)) return known_integers(index);
  return has(name) ? attribute(name).integers : Integers();
}

int axis_within(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) fail("a tensor of rank {} has no axis {}", rank, axis);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Dims axes_within(const Integers& axes, int rank) {
  Dims result = to_dims(axes);
  for (int i = 0; i < result.rank(); ++i) {
    result[i] = axis_within(result[i], rank);
    if (std::count(result.begin(), result.begin() + i, result[i]) > 0) fail("it names axis {} twice", result[i]);
  }
  return result;
}

}  // namespace hexport::onnx
