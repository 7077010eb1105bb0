#include "models/import/onnx/operators/algebra.h"
#include "support/common/text.h"

namespace hexport::onnx {
namespace {

bool are_all_known(const Values& values) {
  return std::ranges::all_of(values, [](Value value) { return static_cast<bool>(value); });
}

Value set_outputs(Operation& op, const Values& values) {
  if (values.size() < op.outputs.size() || values.empty())
    fail("its subgraph has {}", counted(values.size(), "output"));
  std::copy_n(values.begin(), op.outputs.size(), op.outputs.begin());
  return values[0];
}

/// The result of one branch or the other. An axis on which they differ varies.
Value either(const Operation& op, Value a, Value b) {
  if (op.sources.sequences.contains(a.id()) || op.sources.sequences.contains(b.id()))
    fail(
        "its condition is only known at run time, and its branches give sequences\n  export the model with tensors "
        "there");
  if (a.rank() != b.rank() || a.type().dtype != b.type().dtype) {
    fail("its condition is only known at run time, and its branches give {} and {}\n  export the model with one branch",
         to_string(a.type()), to_string(b.type()));
  }
  const Value condition = reshape(op.input(0), {});
  Extents extents = op.lengths.of(a);
  for (int axis = 0; axis < a.rank(); ++axis) {
    const Extent first = extents[axis], second = op.lengths.of(b)[axis];
    if (first.most == second.most && first.length == second.length) continue;
    extents[axis] = op.lengths.measure(select(condition, op.lengths.length_of(first), op.lengths.length_of(second)),
                                       std::max(first.most, second.most));
  }
  return op.lengths.with(select(condition, op.lengths.with(a, extents), op.lengths.with(b, extents)), extents);
}

Value import_if(Operation& op) {
  const auto branch = [&](bool taken) { return op.expand(op.subgraph(taken ? "then_branch" : "else_branch"), {}); };
  if (op.is_known(0)) return set_outputs(op, branch(op.known_integer(0) != 0));

  Values results = branch(true);
  const Values others = branch(false);
  if (!are_all_known(results) || !are_all_known(others)) return {};
  if (results.size() != others.size()) fail("its branches differ in their number of outputs");
  for (size_t i = 0; i < results.size(); ++i) results[i] = either(op, results[i], others[i]);
  return set_outputs(op, results);
}

/// The steps of a Loop or a Scan, whose body gives the next state and then the entries of each output to be stacked.
class Unrolling {
 public:
  Unrolling(Operation& op, Values state) : op_(op), body_(op.subgraph("body")), state_(std::move(state)) {
    if (body_.outputs.size() < state_.size()) fail("its body has {}", counted(body_.outputs.size(), "output"));
    entries_.resize(body_.outputs.size() - state_.size());
  }

  const Values& state() const { return state_; }
  std::vector<Values>& entries() { return entries_; }

  /// Returns false if an obstacle hides a result.
  bool step(Values before, const Values& after) {
    if (++steps_ > kMaxUnrolledSteps) fail("it takes more than the limit of {} steps", kMaxUnrolledSteps);
    before.insert(before.end(), state_.begin(), state_.end());
    before.insert(before.end(), after.begin(), after.end());
    op_.constants.fold();
    const Values results = op_.expand(body_, before);
    std::copy_n(results.begin(), state_.size(), state_.begin());
    for (size_t i = 0; i < entries_.size(); ++i) {
      if (op_.lengths.varies(entries_[i].emplace_back(results[state_.size() + i])))
        fail("it stacks results whose shape depends on the data\n  export the loop's body alone");
    }
    return are_all_known(results);
  }

 private:
  Operation& op_;
  const GraphProto& body_;
  Values state_;
  std::vector<Values> entries_;
  int64_t steps_ = 0;
};

Value import_loop(Operation& op) {
  const int64_t trips = op.optional(0) ? op.known_integer(0) : INT64_MAX;
  const Value always = op.graph.add_constant(Tensor::scalar(1).to(DType::kBool));
  Values state{op.optional(1) ? op.input(1) : always};
  for (size_t i = 2; i < op.inputs.size(); ++i) state.push_back(op.input(i));

  Unrolling loop(op, state);
  const auto goes_on = [&] {
    const Value condition = loop.state()[0];
    if (!op.optional(1)) return true;
    if (!condition.is_constant() || condition.shape().count() != 1)
      fail("when it ends is only known at run time\n  export the loop's body alone, and loop in the application");
    return condition.tensor().to(DType::kBool).values<uint8_t>()[0] != 0;
  };
  for (int64_t trip = 0; trip < trips && goes_on(); ++trip) {
    if (!loop.step({op.graph.add_constant(Tensor::of<int64_t>({}, {trip}))}, {})) return {};
  }
  Values results(loop.state().begin() + 1, loop.state().end());
  for (const Values& entries : loop.entries()) results.push_back(stack(entries, 0));
  return set_outputs(op, results);
}

Value import_scan(Operation& op) {
  const auto scanned = static_cast<size_t>(op.extent("num_scan_inputs"));
  if (op.opset < 9 || scanned > op.inputs.size()) fail("its inputs are not those of opset 9 or later");
  const size_t carried = op.inputs.size() - scanned;
  const Integers axes =
      op.has("scan_input_axes") ? op.extents("scan_input_axes", scanned, -kMaxRank) : Integers(scanned);
  const Integers backward = op.extents("scan_input_directions", scanned, 0);
  const auto axis_of = [&](size_t i) { return axis_within(axes[i], op.input(carried + i).rank()); };
  const int64_t length = op.input(carried).shape()[axis_of(0)];

  Values state;
  for (size_t i = 0; i < carried; ++i) state.push_back(op.input(i));
  Unrolling scan(op, state);
  for (int64_t step = 0; step < length; ++step) {
    Values items;
    for (size_t i = 0; i < scanned; ++i)
      items.push_back(entry(op.input(carried + i), axis_of(i), backward[i] != 0 ? length - 1 - step : step));
    if (!scan.step({}, items)) return {};
  }

  const size_t stacked = scan.entries().size();
  const Integers new_axes =
      op.has("scan_output_axes") ? op.extents("scan_output_axes", stacked, -kMaxRank) : Integers(stacked);
  const Integers reversed = op.extents("scan_output_directions", stacked, 0);
  Values results = scan.state();
  for (size_t i = 0; i < stacked; ++i) {
    if (reversed[i] != 0) std::ranges::reverse(scan.entries()[i]);
    results.push_back(stack(scan.entries()[i], static_cast<int>(new_axes[i])));
  }
  return set_outputs(op, results);
}

}  // namespace

const Operators kControlOperators = {
    {"Identity", [](Operation& op) { return op.input(0); }},
    {"If", import_if},
    {"Loop", import_loop},
    {"Scan", import_scan},
};

}  // namespace hexport::onnx
