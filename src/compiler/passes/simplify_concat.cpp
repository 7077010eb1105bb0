#include "compiler/ir/build.h"
#include "compiler/passes/operands.h"
#include "compiler/passes/rules.h"
#include "core/ops/layout.h"
#include "support/common/collect.h"

namespace hexport {
namespace {

Value join_constant_parts(Value root, const Concat& op) {
  std::vector<std::vector<Value>> runs;
  for (const Value part : root.inputs()) {
    if (part.shape()[op.axis] == 0) continue;
    if (runs.empty() || !is_plain_constant(part) || !is_plain_constant(runs.back().back())) runs.emplace_back();
    runs.back().push_back(part);
  }
  if (runs.empty() || runs.size() == root.node().inputs.size()) return {};
  const auto as_one = [&](const std::vector<Value>& run) { return run.size() == 1 ? run[0] : compute(op, run); };
  return concat(collect(runs, as_one), op.axis);
}

Value slice_one_part(Value whole, const Slice& op) {
  constexpr size_t kMostParts = 1024;  // Each Slice searches them all, and there may be a Slice for each.
  if (whole.as<Concat>()->axis != op.axis || op.step != 1 || whole.node().inputs.size() > kMostParts) return {};
  int64_t start = op.start;
  for (size_t index = 0; start >= 0 && whole.input(index); ++index) {
    const Value part = whole.input(index);
    if (start + op.count <= part.shape()[op.axis]) return slice(part, op.axis, start, op.count);
    start -= part.shape()[op.axis];
  }
  return {};
}

/// A vision transformer adds positions to its class token and its patches together. Apart, the first sum is a constant.
Value add_to_each_part(Value whole, Value addend) {
  if (!whole.is<Concat>() || whole.uses() != 1 || whole.node().inputs.size() != 2) return {};
  if (!is_plain_constant(whole.input(0)) || !is_plain_constant(addend) || addend.shape() != whole.shape()) return {};
  const int64_t axis = whole.as<Concat>()->axis;
  std::vector<Value> parts = whole.inputs();
  int64_t start = 0;
  for (Value& part : parts) {
    const int64_t count = part.shape()[axis];
    part = compute(Binary{Binary::Function::kAdd}, {part, compute(Slice{axis, start, count}, {addend})});
    start += count;
  }
  return concat(parts, axis);
}

}  // namespace

Value simplify_concat(Value root) {
  if (const auto op = root.as<Concat>()) return join_constant_parts(root, *op);
  if (const auto op = root.as<Slice>(); op && root.input(0).is<Concat>()) return slice_one_part(root.input(0), *op);
  if (is(root, Binary::Function::kAdd)) return add_to_each_part(root.input(0), root.input(1));
  return {};
}

}  // namespace hexport
