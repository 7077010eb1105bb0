#include "compiler/ir/build.h"
#include "compiler/passes/axis_order.h"
#include "compiler/passes/rules.h"
#include "core/ops/gather.h"
#include "core/ops/layout.h"

namespace hexport {
namespace {

Value merge_transposes(Value x, const Dims& order) {
  if (order == Dims::iota(x.rank())) return x;
  if (const auto inner = x.as<Transpose>()) return transpose(x.input(0), permuted(inner->order, order));

  // A shuffle of channels or pixels, with a change of layout after it.
  if (!x.is<Reshape>() || x.uses() != 1) return {};
  const Value shuffled = x.input(0);
  if (!shuffled.is<Transpose>() || shuffled.uses() != 1) return {};
  const Shape result = permuted(x.shape(), order);
  const auto backwards = reshape_first(result, inverse(order), shuffled.shape());
  if (!backwards) return {};
  return reshape(transpose(shuffled.input(0), permuted(shuffled.as<Transpose>()->order, inverse(backwards->order))),
                 result);
}

Value gather_as_slice(Value root, int64_t axis) {
  const Value table = root.input(0), indices = root.input(1);
  if (!indices.is_constant() || indices.type().count() != 1) return {};
  const int64_t index = indices.tensor().to(DType::kI64).values<int64_t>()[0], extent = table.shape()[axis];
  if (index < -extent || index >= extent) return {};
  return reshape(slice(table, axis, index < 0 ? index + extent : index, 1), root.shape());
}

}  // namespace

Value merge_layout_ops(Value root) {
  const Value x = root.input(0);
  if (const auto outer = root.as<Reshape>()) {
    if (x.shape() == root.shape()) return x;
    if (x.is<Reshape>()) return reshape(x.input(0), outer->shape);
  }
  if (const auto outer = root.as<Transpose>()) return merge_transposes(x, outer->order);
  if (const auto gather = root.as<Gather>()) return gather_as_slice(root, gather->axis);
  if (const auto outer = root.as<Slice>(), inner = x.as<Slice>(); outer && inner && outer->axis == inner->axis) {
    if (outer->step != 1 || inner->step != 1) return {};
    return slice(x.input(0), outer->axis, inner->start + outer->start, outer->count);
  }
  return {};
}

}  // namespace hexport
