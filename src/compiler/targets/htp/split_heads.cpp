#include <fmt/core.h>

#include "compiler/ir/build.h"
#include "compiler/ir/layer.h"
#include "compiler/targets/htp/legalize.h"
#include "core/ops/attention.h"
#include "core/ops/reduce.h"

namespace hexport::htp {
namespace {

/// One head of `heads`. With `project`, it comes from its own rows of the weights where that is possible.
Value head_of(Value x, int64_t head, int64_t heads, bool project) {
  const int64_t depth = x.shape()[-1] / heads;
  if (project && x.uses() == 1 && x.is<Rope>())
    return add_op(Rope{}, {head_of(x.input(0), head, heads, true), x.input(1), x.input(2)});
  if (!project || !is_plain_linear(x)) return slice(x, -1, head * depth, depth);
  const auto rows = [&](Value table) { return table ? slice(table, 0, head * depth, depth) : Value(); };
  const Value projection = linear(x.input(0), rows(x.input(1)), rows(x.input(2)));
  projection.node().name = fmt::format("{}.head{}", x.node().name, head);
  return projection;
}

}  // namespace

// Each head's copy of a query is zero outside that head, and so is all that is kept of its result.
Value stack_few_queries(Value root) {
  constexpr int64_t kMostRows = 64;
  const auto attention = root.as<Attention>();
  if (!attention || attention->heads == 1 || root.input(3) || root.input(4)) return {};
  const int64_t batch = root.shape()[0], heads = attention->heads, queries = root.shape()[1], width = root.shape()[2];
  const auto is_as_wide = [&](Value input) { return input.shape()[2] == width; };
  if (heads * queries > kMostRows || !std::ranges::all_of(root.inputs(), is_as_wide)) return {};
  Tensor ones = Tensor::filled({1, 1, heads, width}, 0);
  for (int64_t channel = 0; channel < width; ++channel)
    ones.writable()[channel / (width / heads) * width + channel] = 1;
  const Value own = root.graph().add_constant(ones);
  const Value stacked = reshape(reshape(root.input(0), {batch, queries, 1, width}) * own, {batch, -1, width});
  const Value mixed = add_op(Attention{1, attention->scale}, {stacked, root.input(1), root.input(2)});
  const Value kept = reshape(mixed, {batch, queries, heads, width}) * own;
  return reshape(add_op(Reduce{Reduce::Function::kSum, 2, 2}, {kept}), root.shape());
}

Value split_heads(Formulation::Heads how, Value root) {
  const auto attention = root.as<Attention>();
  if (!attention || attention->heads == 1 || root.input(4)) return {};
  const int64_t heads = attention->heads, shared = heads * root.input(1).shape()[2] / root.input(0).shape()[2];
  if (how == Formulation::Heads::kBatched && shared == heads) return {};

  const bool project = how == Formulation::Heads::kProjectedApart;
  const Value mask = root.input(3);
  Value keys, values;
  std::vector<Value> mixed;
  for (int64_t head = 0; head < heads; ++head) {
    if (head % (heads / shared) == 0) {
      keys = head_of(root.input(1), head * shared / heads, shared, project);
      values = head_of(root.input(2), head * shared / heads, shared, project);
    }
    const bool own_mask = mask && mask.rank() >= 3 && mask.shape()[-3] > 1;
    mixed.push_back(add_op(Attention{1, attention->scale}, {head_of(root.input(0), head, heads, project), keys, values,
                                                            own_mask ? slice(mask, -3, head, 1) : mask}));
  }
  return concat(mixed, 2);
}

}  // namespace hexport::htp
