#include "core/ops/by_index.h"
#include "core/ops/indexing.h"
#include "models/import/onnx/operators/algebra.h"
#include "models/import/onnx/operators/window.h"
#include "support/common/text.h"

namespace hexport::onnx {
namespace {

/// Where the updates replace one run of rows, as in an assignment to a slice. None otherwise.
Value replace_run(Value table, Span<const int64_t> offsets, Value updates) {
  const auto breaks_run = [](int64_t row, int64_t next) { return row == INT64_MAX || next != row + 1; };
  if (offsets.empty() || offsets.front() < 0 || offsets.back() >= table.shape()[0] ||
      std::ranges::adjacent_find(offsets, breaks_run) != offsets.end())
    return {};
  const int64_t end = offsets.back() + 1;
  return concat({slice(table, 0, 0, offsets.front()), updates, slice(table, 0, end, table.shape()[0] - end)}, 0);
}

/// By gathering from both, which an NPU can do. Each round takes at most one update for a row, and is a pass over the
/// whole table. None if that would take too many.
Value scatter_known(const Operation& op, Scatter::Function function, Value table, const Tensor& offsets,
                    Value updates) {
  constexpr size_t kMostRounds = 64;
  constexpr Binary::Function kCombine[] = {Binary::Function::kAdd, Binary::Function::kMultiply, Binary::Function::kMax,
                                           Binary::Function::kMin};
  const auto reduction = static_cast<size_t>(function);
  const int64_t rows = table.shape()[0];
  if (const Value replaced = reduction == 0 ? replace_run(table, offsets.values<int64_t>(), updates) : Value())
    return replaced;
  check_computed_size({DType::kI64, {rows}});

  std::vector<std::unordered_map<int64_t, int64_t>> rounds(1);
  int64_t source = rows;
  for (const int64_t row : offsets.values<int64_t>()) {
    if (row < 0 || row >= rows) fail("an index lies outside {}", to_string(op.input(0).type()));
    size_t round = 0;
    while (reduction > 0 && round < rounds.size() && rounds[round].contains(row)) ++round;
    if (round == kMostRounds) return {};
    rounds.resize(std::max(rounds.size(), round + 1));
    rounds[round][row] = source++;
  }
  for (const auto& round : rounds) {
    const Value sources =
        tabulate(op.graph, {rows}, [&](const Dims& at) { return round.contains(at[0]) ? round.at(at[0]) : at[0]; });
    const Value written = gather(concat({table, updates}, 0), 0, sources);
    const Value untouched = along(less(sources, number(sources, rows)), 0, 2);
    table = reduction == 0 ? written : select(untouched, table, binary(kCombine[reduction - 1], table, written));
    op.constants.fold();  // Counts this round's indices against the limits before the next makes as many.
  }
  return table;
}

Value scatter(Scatter::Function function, Value table, Value offsets, Value updates) {
  const DType dtype = is_computable(table.type().dtype) ? table.type().dtype : DType::kI32;
  const Value rows = reshape(updates, {offsets.shape().count(), table.shape()[1]});
  return cast(add_op(Scatter{function}, {cast(table, dtype), flattened(offsets), cast(rows, dtype)}),
              table.type().dtype);
}

/// Writes the node's updates into its data.
Value scatter_updates(const Operation& op, const Rows& rows) {
  const auto function = static_cast<Scatter::Function>(op.choice("reduction", {"none", "add", "mul", "max", "min"}));
  Value offsets = rows.offsets, updates = op.input(2), result;
  if (op.lengths.varies(updates) && updates.rank() == std::ssize(rows.extents))
    updates = op.lengths.with(updates, rows.extents);
  const Value counted = op.lengths.with(offsets, {rows.extents.begin(), rows.extents.begin() + offsets.rank()});
  for (int axis = 0; axis < offsets.rank(); ++axis) {
    if (rows.extents[axis].length) offsets = select(op.lengths.counts(counted, axis), offsets, number(offsets, -1));
  }
  op.constants.fold();
  if (offsets.is_constant()) {
    result = scatter_known(op, function, rows.table, offsets.tensor(),
                           reshape(updates, {offsets.shape().count(), rows.table.shape()[1]}));
  }
  if (!result) result = scatter(function, rows.table, offsets, updates);
  return op.lengths.with(reshape(result, op.input(0).shape()), op.lengths.of(op.input(0)));
}

Value import_scatter_elements(Operation& op) {
  const Value x = op.input(0), indices = op.input(1, x.rank(), x.rank());
  const int axis = op.axis(0);
  for (int other = 0; other < x.rank() && !op.lengths.varies(indices); ++other) {
    if (other != axis && indices.shape()[other] > x.shape()[other]) fail("its indices are larger than its data");
  }
  const Dims strides = x.shape().strides();
  const Value lines =
      tabulate(op.graph, indices.shape().with(axis, 1), [&](const Dims& at) { return offset_of(at, strides); });
  const Value offsets = from_start(op, indices, x, axis) * strides[axis] + cast(lines, DType::kI64);
  return scatter_updates(op, {along(x, 0, 2), offsets, op.lengths.of(indices)});
}

/// Writes new tokens into a cache, from a position for each sequence.
Value import_tensor_scatter(Operation& op) {
  const Value cache = op.input(0, 2), update = op.input(1, cache.rank(), cache.rank());
  const int axis = op.axis(-2);
  const int64_t batch = cache.shape()[0], slots = cache.shape()[axis], lines = cache.shape().count_before(axis);
  if (axis == 0 || batch == 0) fail("its axis must follow a batch");
  Value slot = cast(positions(op.graph, update.shape()[axis], 2, 3), DType::kI64);
  if (op.optional(2)) slot = slot + along(op.input(2), 0, 3);
  if (op.choice("mode", {"linear", "circular"}) == 1) slot = remainder_by(slot, slots);
  const Value line = reshape(cast(positions(op.graph, lines, 0, 1), DType::kI64), {batch, lines / batch, 1});
  const Value table = reshape(cache, {lines * slots, cache.shape().count_after(axis)});
  return reshape(scatter(Scatter::Function::kReplace, table, line * slots + slot, update), cache.shape());
}

Value zeros_like(Value x, const Shape& shape) { return broadcast_to(number(x, 0), shape); }

/// Sums blocks [n, channels * taps, positions] into an image, as PyTorch's Fold does.
Value import_col2im(Operation& op) {
  const Value x = op.input(0, 3, 3);
  const Shape image = to_dims(op.known_integers(1)), block = to_dims(op.known_integers(2));
  if (!are_extents(image, block.rank(), 1) || !are_extents(block, block.rank(), 1)) fail("its shapes are malformed");
  const Value pixels = pixels_under(op.graph, explicit_slides(op, block, image));
  const int64_t batch = x.shape()[0], channels = x.shape()[1] / block.count();
  const Value updates = transpose(reshape(x, {batch * channels, block.count(), pixels.shape()[0]}), {2, 1, 0});
  const Value sums = scatter(Scatter::Function::kAdd, zeros_like(x, {image.count(), batch * channels}),
                             cast(pixels, DType::kI64), updates);
  return reshape(swap_axes(sums, 0, 1), joined({batch, channels}, image));
}

Value import_max_unpool(Operation& op) {
  const Value x = op.input(0, 3);
  Shape shape = x.shape().part(0, 2);
  for (const Slide& slide : explicit_slides(op, to_dims(op.extents("kernel_shape", x.rank() - 2, 1))))
    shape.push_back((slide.extent - 1) * slide.stride + slide.kernel - slide.before - slide.after);
  if (op.optional(2) && to_dims(op.known_integers(2)) != shape) {
    fail(
        "its output's shape is not the default, and runtimes disagree about its indices then\n  export the model at a "
        "size that its pools divide");
  }
  return reshape(scatter(Scatter::Function::kReplace, zeros_like(x, {shape.count(), 1}), op.input(1), x), shape);
}

}  // namespace

const Operators kScatterOperators = {
    {"Col2Im", import_col2im},
    {"MaxUnpool", import_max_unpool},
    {"Scatter", import_scatter_elements},
    {"ScatterElements", import_scatter_elements},
    {"ScatterND", [](Operation& op) { return scatter_updates(op, rows_of(op)); }},
    {"TensorScatter", import_tensor_scatter},
};

}  // namespace hexport::onnx
