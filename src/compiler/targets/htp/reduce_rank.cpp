#include "compiler/ir/build.h"
#include "compiler/ir/interpreter.h"
#include "compiler/ir/tensors.h"
#include "compiler/passes/operands.h"
#include "compiler/targets/htp/legalize.h"
#include "compiler/targets/htp/placement.h"
#include "core/ops/by_index.h"
#include "core/ops/choose.h"
#include "core/ops/gather.h"
#include "core/ops/layout.h"
#include "core/ops/normalize.h"
#include "core/ops/product.h"
#include "core/ops/reduce.h"
#include "support/common/collect.h"

namespace hexport::htp {
namespace {

/// Three axes: all before `first`, those up to `last`, and all after.
Value around(Value x, int64_t first, int64_t last) {
  const Shape& shape = x.shape();
  return reshape(x, {shape.count_before(first), shape.part(first, last + 1).count(), shape.count_after(last)});
}

/// Brings each run of axes to its place in turn, by swapping it with all that lies between.
Value transpose_in_steps(Value x, const Dims& order) {
  const Shape extents = x.shape();
  Dims now = Dims::iota(x.rank());
  const auto count = [&](int64_t from, int64_t to) {
    int64_t product = 1;
    for (const int64_t axis : now.part(from, to)) product *= extents[axis];
    return product;
  };
  for (int64_t place = 0, rank = now.rank(); place < rank;) {
    const int64_t first = std::ranges::find(now, order[place]) - now.begin();
    int64_t end = first + 1;
    while (end < rank && now[end] == order[place + end - first]) ++end;
    const Shape blocks{count(0, place), count(place, first), count(first, end), count(end, rank)};
    if (blocks[1] > 1 && blocks[2] > 1) x = transpose(reshape(x, blocks), {0, 2, 1, 3});
    now = now.part(0, place) + now.part(first, end) + now.part(place, first) + now.part(end, rank);
    place += end - first;
  }
  return x;
}

Value pad_in_steps(Value x, const Pad& pad) {
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (pad.before[axis] + pad.after[axis] == 0) continue;
    const Value padded =
        add_op(Pad{{0, pad.before[axis], 0}, {0, pad.after[axis], 0}, pad.value}, {around(x, axis, axis)});
    x = reshape(padded, x.shape().with(axis, padded.shape()[1]));
  }
  return x;
}

/// An operand [..., part] as rows as wide as `row`, to which its last axes broadcast. A product with ones and zeros
/// repeats its elements far sooner than the NPU's Tile does.
Value as_rows(Value x, const Shape& row) {
  const Shape shape = with_rank(x.shape(), std::max(x.rank(), row.rank()));
  const Shape part = shape.part(shape.rank() - row.rank(), shape.rank());
  if (shape.count() == 1) return reshape(x, {});
  const Shape rows{1, shape.count() / part.count()};
  if (part.count() == 1 || part == row) return reshape(x, rows + Shape{part.count()});
  if (x.is_constant())
    return compute(Reshape{rows + Shape{row.count()}},
                   {compute(Broadcast{shape.part(0, shape.rank() - row.rank()) + row}, {x})});
  const Tensor picks = evaluate(Broadcast{row + Shape{part.count()}},
                                {identity_matrix(part.count()).reshaped(part + Shape{part.count()})});
  return linear(reshape(x, rows + Shape{part.count()}),
                x.graph().add_constant(picks.reshaped({row.count(), part.count()})));
}

/// A last axis of 2, as coordinates have, fills a sixteenth of each vector. So it is joined with those before it.
Value with_wide_rows(Value root) {
  constexpr int64_t kNarrow = 8, kWide = 64, kWidest = 1024;
  const Shape& shape = root.shape();
  int first = shape.rank() - 1;
  while (first > 0 && shape.count_after(first - 1) < kWide) --first;
  const Shape lead = shape.part(0, first), row = shape.part(first, shape.rank());
  const auto suits = [&](Value x) {
    const Shape own = with_rank(x.shape(), shape.rank()).part(0, first);
    return x.type().dtype == DType::kF32 && (own == lead || own.count() == 1);
  };
  if (shape[-1] >= kNarrow || row.count() > kWidest || row.rank() == kMaxRank ||
      !std::ranges::all_of(root.inputs(), suits))
    return {};
  return add_op(root.op(), collect(root.inputs(), [&](Value x) { return as_rows(x, row); }));
}

/// Neighbouring axes merge where each operand repeats along both or along neither.
Value broadcast_with_fewer_axes(Value root) {
  const std::vector<Value> operands = root.inputs();
  std::vector<Shape> shapes(operands.size());
  Shape result;
  unsigned previous = ~0u;
  for (int back = root.rank(); back >= 1; --back) {
    const int64_t extent = root.shape()[-back];
    if (extent == 1) continue;
    unsigned varying = 0;
    for (size_t i = 0; i < operands.size(); ++i)
      varying |= unsigned{back <= operands[i].rank() && operands[i].shape()[-back] > 1} << i;
    if (std::exchange(previous, varying) != varying) {
      for (Shape& shape : shapes) shape.push_back(1);
      result.push_back(1);
    }
    for (size_t i = 0; i < operands.size(); ++i) shapes[i][-1] *= (varying >> i & 1) != 0 ? extent : 1;
    result[-1] *= extent;
  }
  if (result.rank() > kMaxNpuRank) return {};
  std::vector<Value> merged;
  merged.reserve(operands.size());
  for (size_t i = 0; i < operands.size(); ++i) merged.push_back(reshape(operands[i], shapes[i]));
  return add_op(root.is<Broadcast>() ? Broadcast{result} : root.op(), merged);
}

Value with_fewer_axes(Value root) {
  std::vector<Value> inputs = root.inputs();
  const Value x = inputs[0];
  if (const auto op = root.as<Transpose>()) return transpose_in_steps(x, op->order);
  if (const auto op = root.as<Slice>(); op && op->axis == x.rank() - 1)
    return add_op(Slice{2, op->start, op->count, op->step}, {reshape(x, {1, x.shape().rows(), x.shape()[-1]})});
  if (const auto op = root.as<Slice>())
    return add_op(Slice{1, op->start, op->count, op->step}, {around(x, op->axis, op->axis)});
  if (const auto op = root.as<Reduce>()) return add_op(Reduce{op->function, 1, 1}, {around(x, op->first, op->last)});
  if (const auto op = root.as<Gather>())
    return add_op(Gather{1}, {around(x, op->axis, op->axis), reshape(inputs[1], {inputs[1].shape().count()})});
  if (const auto op = root.as<GatherElements>())
    return add_op(GatherElements{1}, {around(x, op->axis, op->axis), around(inputs[1], op->axis, op->axis)});
  if (const auto op = root.as<Pad>()) return pad_in_steps(x, *op);
  if (const auto op = root.as<Concat>()) {
    for (Value& part : inputs) part = around(part, op->axis, op->axis);
    return concat(inputs, 1);
  }
  if (const Value rows = root.is<Binary>() && !root.node().on_host ? with_wide_rows(root) : Value()) return rows;
  if (root.is<Binary>() || root.is<Select>() || root.is<Broadcast>()) return broadcast_with_fewer_axes(root);
  if (root.is<MatMul>() && x.shape().part(0, x.rank() - 2) == inputs[1].shape().part(0, inputs[1].rank() - 2)) {
    for (Value& operand : inputs) operand = around(operand, x.rank() - 2, x.rank() - 2);
    return add_op(root.op(), inputs);
  }
  if (root.is<Unary>() || root.is<Clip>() || root.is<Linear>() || root.is<Norm>() || root.is<Softmax>() ||
      root.is<PRelu>() || root.is<TopK>() || root.is<Cast>()) {
    inputs[0] = around(x, x.rank() - 2, x.rank() - 2);
    return add_op(root.op(), inputs);
  }
  return {};
}

}  // namespace

Value reduce_rank(Value root) {
  if (std::max(root.rank(), root.is<Gather>() ? root.input(0).rank() : 0) <= kMaxNpuRank || root.type().count() == 0)
    return {};
  const Value result = with_fewer_axes(root);
  return result ? reshape(result, root.shape()) : Value();
}

}  // namespace hexport::htp
