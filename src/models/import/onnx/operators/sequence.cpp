// A sequence is a list of tensors, and exists only while importing.

#include "models/import/onnx/operators/algebra.h"

namespace hexport::onnx {
namespace {

Value sequence_of(const Operation& op, Values items) {
  if (std::ssize(items) > kMaxUnrolledSteps) fail("its sequence exceeds the limit of {} tensors", kMaxUnrolledSteps);
  const Value handle = op.graph.add_constant(Tensor({DType::kF32, {0}}));
  op.sources.sequences[handle.id()] = std::move(items);
  return handle;
}

Values items_of(const Operation& op) {
  const auto found = op.sources.sequences.find(op.input(0).id());
  if (found != op.sources.sequences.end()) return found->second;
  fail("its sequence '{}' is only known at run time\n  export the model with tensors there", op.node.inputs[0]);
}

/// `places` is how many there are to choose from.
int64_t position_in(const Values& items, int64_t position, int64_t places) {
  const int64_t place = position < 0 ? position + std::ssize(items) : position;
  if (place < 0 || place >= places) fail("a sequence of {} has no position {}", items.size(), position);
  return place;
}

Value import_sequence_construct(Operation& op) {
  for (size_t index = 0; index < op.inputs.size(); ++index) op.input(index);
  return sequence_of(op, op.inputs);
}

Value import_sequence_at(Operation& op) {
  const Values items = items_of(op);
  return items[position_in(items, op.known_integer(1), std::ssize(items))];
}

Value import_sequence_insert(Operation& op) {
  Values items = items_of(op);
  const int64_t count = std::ssize(items);
  items.insert(items.begin() + position_in(items, op.optional(2) ? op.known_integer(2) : count, count + 1),
               op.input(1));
  return sequence_of(op, items);
}

Value import_split_to_sequence(Operation& op) {
  const Value x = op.input(0);
  const int axis = op.axis(0);
  const bool is_listed = op.optional(1) && op.input(1).rank() > 0;
  const Integers sizes = op.optional(1) ? op.known_integers(1) : Integers{1};
  const int64_t extent = x.shape()[axis];
  if (!is_listed && sizes[0] < 1) fail("its parts cannot have {} entries", sizes[0]);
  const int64_t count =
      is_listed ? std::ssize(sizes) : std::min(ceil_div(extent, std::min(sizes[0], extent + 1)), kMaxUnrolledSteps + 1);
  Values items;
  for (int64_t start = 0; std::ssize(items) < count;) {
    const int64_t size = is_listed ? sizes[items.size()] : std::min(sizes[0], extent - start);
    items.push_back(op.optional(1) || op.flag("keepdims", true) ? slice(x, axis, start, size) : entry(x, axis, start));
    start += size;
  }
  return sequence_of(op, items);
}

Value import_concat_from_sequence(Operation& op) {
  const Values items = items_of(op);
  if (items.empty()) fail("its sequence is empty");
  if (op.flag("new_axis")) return stack(items, axis_within(op.integer("axis"), items[0].rank() + 1));
  return import_as("Concat", op, items);
}

}  // namespace

const Operators kSequenceOperators = {
    {"ConcatFromSequence", import_concat_from_sequence},
    {"SequenceAt", import_sequence_at},
    {"SequenceConstruct", import_sequence_construct},
    {"SequenceEmpty", [](Operation& op) { return sequence_of(op, {}); }},
    {"SequenceInsert", import_sequence_insert},
    {"SequenceLength", [](Operation& op) { return op.lengths.length_of({std::ssize(items_of(op))}); }},
    {"SplitToSequence", import_split_to_sequence},
};

}  // namespace hexport::onnx
