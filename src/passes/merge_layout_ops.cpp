#include "graph/build.h"
#include "ops/layout.h"
#include "passes/rules.h"

namespace hexport {

Value merge_layout_ops(Value root) {
  const Value x = root.input(0);
  if (const auto outer = root.as<Reshape>()) {
    if (x.shape() == root.shape()) return x;
    if (x.is<Reshape>()) return reshape(x.input(0), outer->shape);
  }
  if (const auto outer = root.as<Transpose>(), inner = x.as<Transpose>(); outer && inner) {
    Dims order;
    for (const int64_t axis : outer->order) order.push_back(inner->order[axis]);
    return transpose(x.input(0), order);
  }
  if (const auto outer = root.as<Slice>(), inner = x.as<Slice>(); outer && inner && outer->axis == inner->axis) {
    if (outer->step != 1 || inner->step != 1) return {};
    return slice(x.input(0), outer->axis, inner->start + outer->start, outer->count);
  }
  return {};
}

}  // namespace hexport
