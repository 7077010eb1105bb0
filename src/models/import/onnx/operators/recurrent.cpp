#include "models/import/onnx/operators/algebra.h"

namespace hexport::onnx {
namespace {

/// One direction's weights. `gates` are the input's share of every gate at one step, with its bias.
struct Cell {
  const Operation& op;
  Value recurrence;
  Value recurrence_bias;
  Value peepholes;

  int64_t width() const { return recurrence.shape()[1]; }
  Value gate(Value all, int index) const { return slice(all, -1, index * width(), width()); }
  Value recur(Value hidden) const { return linear(hidden, recurrence, recurrence_bias); }
};

struct CellState {
  Value hidden;
  Value memory;  ///< Only an LSTM's changes.
};

using CellStep = CellState (*)(const Cell&, Value gates, const CellState&);

CellState plain_step(const Cell& cell, Value gates, const CellState& state) {
  const bool rectified = cell.op.has("activations") && cell.op.attribute("activations").strings[0] == "Relu";
  return {unary(rectified ? kRelu : kTanh, gates + cell.recur(state.hidden))};
}

CellState gru_step(const Cell& cell, Value gates, const CellState& state) {
  const Value recurred = cell.recur(state.hidden);
  const Value update = unary(kSigmoid, cell.gate(gates, 0) + cell.gate(recurred, 0));
  const Value reset = unary(kSigmoid, cell.gate(gates, 1) + cell.gate(recurred, 1));
  const Value recalled = cell.op.flag("linear_before_reset") ? reset * cell.gate(recurred, 2)
                                                             : cell.gate(cell.recur(reset * state.hidden), 2);
  const Value candidate = unary(kTanh, cell.gate(gates, 2) + recalled);
  return {candidate + update * (state.hidden - candidate)};
}

CellState lstm_step(const Cell& cell, Value gates, const CellState& state) {
  enum Gate : uint8_t { kInput, kOutput, kForget, kCandidate };
  const Value sums = gates + cell.recur(state.hidden);
  const auto open = [&](Gate gate, Value memory) {
    const Value sum = cell.gate(sums, gate);
    return unary(kSigmoid, cell.peepholes ? sum + cell.gate(cell.peepholes, gate) * memory : sum);
  };
  const Value memory = open(kForget, state.memory) * state.memory +
                       open(kInput, state.memory) * unary(kTanh, cell.gate(sums, kCandidate));
  return {open(kOutput, memory) * unary(kTanh, memory), memory};
}

void check_is_plain(const Operation& op, int64_t steps, const std::vector<Names>& activations) {
  if (steps > kMaxUnrolledSteps) fail("its {} steps exceed the limit of {}", steps, kMaxUnrolledSteps);
  if (op.has("clip") || op.flag("input_forget")) fail("it clips or couples its gates");
  if (op.optional(4) && std::ranges::any_of(op.known_integers(4), [&](int64_t length) { return length != steps; }))
    fail("its sequences differ in length\n  export the model without packed sequences");
  if (!op.has("activations")) return;
  const Names& given = op.attribute("activations").strings;
  const auto is_given = [&](Names list) {
    if (given.size() > list.size()) std::ranges::copy(Names(list), std::back_inserter(list));
    return list == given;
  };
  if (std::ranges::none_of(activations, is_given)) fail("its activations are not the usual ones");
}

/// Runs one direction over x [steps, batch, channels] from `state`, and returns every step's hidden values.
Value unroll(const Operation& op, CellStep step, Value x, int direction, bool backward, CellState& state) {
  const auto own = [&](size_t index, int rank) {
    return op.optional(index) ? entry(op.input(index, rank, rank), 0, direction) : Value();
  };
  const Value weights = entry(op.input(1, 3, 3), 0, direction), biases = own(3, 2);
  const int64_t rows = weights.shape()[0], steps = x.shape()[0];
  const Cell cell{op, entry(op.input(2), 0, direction), biases ? slice(biases, 0, rows, rows) : Value(), own(7, 2)};
  const Value gates = linear(x, weights, biases ? slice(biases, 0, 0, rows) : Value());
  Values hidden(steps);
  for (int64_t i = 0; i < steps; ++i) {
    const int64_t time = backward ? steps - 1 - i : i;
    state = step(cell, entry(gates, 0, time), state);
    hidden[time] = state.hidden;
  }
  return stack(hidden, 0);
}

Value import_recurrent(Operation& op, CellStep step, const std::vector<Names>& activations) {
  const bool batch_first = op.flag("layout");
  const auto batch_second = [&](size_t index) {
    return batch_first ? swap_axes(op.input(index, 3, 3), 0, 1) : op.input(index, 3, 3);
  };
  const Value x = batch_second(0);
  check_is_plain(op, x.shape()[0], activations);
  const size_t heading = op.choice("direction", {"forward", "reverse", "bidirectional"});
  const Value zeros = broadcast_to(scalar(x, 0), {x.shape()[1], op.input(2, 3, 3).shape()[2]});

  Values sequences, hidden, memories;
  for (int direction = 0; direction < (heading == 2 ? 2 : 1); ++direction) {
    const auto initial = [&](size_t index) {
      return op.optional(index) ? entry(batch_second(index), 0, direction) : zeros;
    };
    CellState state{initial(5), initial(6)};
    sequences.push_back(unroll(op, step, x, direction, heading == 1 || direction == 1, state));
    hidden.push_back(state.hidden);
    memories.push_back(state.memory);
  }
  op.set_output(1, stack(hidden, batch_first ? 1 : 0));
  if (memories[0]) op.set_output(2, stack(memories, batch_first ? 1 : 0));
  return batch_first ? transpose(stack(sequences, 1), {2, 0, 1, 3}) : stack(sequences, 1);
}

}  // namespace

const Operators kRecurrentOperators = {
    {"GRU", [](Operation& op) { return import_recurrent(op, gru_step, {Names{"Sigmoid", "Tanh"}}); }},
    {"LSTM", [](Operation& op) { return import_recurrent(op, lstm_step, {Names{"Sigmoid", "Tanh", "Tanh"}}); }},
    {"RNN", [](Operation& op) { return import_recurrent(op, plain_step, {Names{"Tanh"}, Names{"Relu"}}); }},
};

}  // namespace hexport::onnx
