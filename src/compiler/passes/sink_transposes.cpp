#include <map>

#include "compiler/ir/build.h"
#include "compiler/passes/axis_order.h"
#include "compiler/passes/operands.h"
#include "compiler/passes/rules.h"
#include "core/ops/layout.h"
#include "core/ops/normalize.h"
#include "core/ops/product.h"
#include "core/ops/reduce.h"
#include "support/common/collect.h"

namespace hexport {
namespace {

/// A value of the old graph, as one of the new graph and the Transpose that it still owes.
struct Deferred {
  Value value;
  Dims order;

  static Deferred settled(Value value) { return {value, Dims::iota(value ? value.rank() : 0)}; }
  bool owes() const { return order != Dims::iota(order.rank()); }
  bool owes_a_copy() const { return owes() && moves_elements(value.shape(), order); }
};

/// The op that does to x what `op` does to x transposed, if there is one. It is for ops that keep the rank.
std::optional<Op> before_transpose(const Op& op, const Dims& order) {
  const Dims back = inverse(order);
  if (is_elementwise(op)) return op;
  if (const auto concat = op.as<Concat>()) return Concat{order[concat->axis]};
  if (const auto slice = op.as<Slice>()) return Slice{order[slice->axis], slice->start, slice->count, slice->step};
  if (const auto pad = op.as<Pad>()) return Pad{permuted(pad->before, back), permuted(pad->after, back), pad->value};
  if (const auto broadcast = op.as<Broadcast>()) return Broadcast{permuted(broadcast->shape, back)};
  if (const auto reduce = op.as<Reduce>()) {
    const auto [first, last] = std::ranges::minmax(order.part(reduce->first, reduce->last + 1));
    if (last - first == reduce->last - reduce->first) return Reduce{reduce->function, first, last};
  }
  if ((op.is<Norm>() || op.is<Softmax>() || op.is<Linear>()) && order[-1] == order.rank() - 1) return op;
  return std::nullopt;
}

class TransposeSinker {
 public:
  Graph run(const Graph& graph) {
    std::vector<Deferred> values;
    for (NodeId id = 0; id < graph.size(); ++id) {
      std::vector<Deferred> inputs;
      for (const NodeId input : graph[id].inputs) inputs.push_back(input == kNoNode ? Deferred() : values[input]);
      result_.set_scope(graph[id].name);
      values.push_back(add(graph[id], inputs));
    }
    for (const GraphOutput& output : graph.outputs()) {
      result_.set_scope(output.name);
      result_.add_output(output.name, settle(values[output.node]));
    }
    return result_.pruned();
  }

 private:
  using Key = std::pair<NodeId, std::vector<int64_t>>;

  static Key key_of(const Deferred& x) { return {x.value.id(), {x.order.begin(), x.order.end()}}; }

  Deferred add(const Node& node, const std::vector<Deferred>& inputs) {
    if (const auto op = node.op.as<Transpose>()) return {inputs[0].value, permuted(inputs[0].order, op->order)};
    if (std::ranges::any_of(inputs, &Deferred::owes)) {
      const std::optional<Deferred> sunk = node.op.is<Reshape>()  ? pass_reshape(inputs[0], node.type.shape)
                                           : node.op.is<MatMul>() ? pass_product(*node.op.as<MatMul>(), inputs)
                                                                  : pass_op(node, inputs);
      if (sunk) return *sunk;
    }
    return Deferred::settled(result_.add_copy(node, settle_all(inputs)));
  }

  static std::optional<Deferred> pass_reshape(const Deferred& x, const Shape& shape) {
    if (!x.owes_a_copy()) return Deferred::settled(reshape(x.value, shape));
    const auto swapped = reshape_first(x.value.shape(), x.order, shape);
    if (!swapped) return std::nullopt;
    return Deferred{reshape(x.value, swapped->shape), swapped->order};
  }

  /// MatMul reads its second operand either way round.
  std::optional<Deferred> pass_product(const MatMul& op, const std::vector<Deferred>& inputs) {
    Deferred b = inputs[1];
    std::swap(b.order[-1], b.order[-2]);
    if (b.owes_a_copy()) return std::nullopt;
    return Deferred::settled(result_.add(MatMul{!op.transposed}, {settle(inputs[0]), settle(b)}));
  }

  /// Does the op in the layout of one of its inputs, if the others can be had in that layout for nothing.
  std::optional<Deferred> pass_op(const Node& node, const std::vector<Deferred>& inputs) {
    const bool has_weights = node.op.is<Norm>() || node.op.is<Linear>();
    const std::span operands(inputs.begin(), has_weights ? 1 : inputs.size());
    auto leader = std::ranges::find_if(operands, &Deferred::owes_a_copy);
    if (leader == operands.end()) leader = std::ranges::find_if(operands, &Deferred::owes);
    if (leader == operands.end() || leader->order.rank() != node.type.rank()) return std::nullopt;
    const std::optional<Op> op = before_transpose(node.op, leader->order);
    if (!op) return std::nullopt;

    std::vector<Deferred> turned = inputs;
    for (Deferred& x : std::span(turned).first(operands.size())) {
      if (is_elementwise(*op) && x.value.type().count() == 1) continue;
      x = raised(x, node.type.rank());
      x.order = permuted(x.order, inverse(leader->order));
      if (!is_free(x)) return std::nullopt;
    }
    return Deferred{result_.add(*op, settle_all(turned)), leader->order};
  }

  /// With ones in front of its shape, as broadcasting would put them.
  static Deferred raised(const Deferred& x, int rank) {
    const int added = rank - x.order.rank();
    if (added == 0) return x;
    Dims order = Dims::iota(added);
    for (const int64_t axis : x.order) order.push_back(axis + added);
    return {compute(Reshape{with_rank(x.value.shape(), rank)}, {x.value}), order};
  }

  bool is_free(const Deferred& x) const {
    return !x.owes_a_copy() || is_plain_constant(x.value) || paid_.contains(key_of(x));
  }

  Value settle(const Deferred& x) {
    if (!x.owes()) return x.value;
    Value& paid = paid_[key_of(x)];
    if (!paid)
      paid = x.owes_a_copy() ? transpose(x.value, x.order) : reshape(x.value, permuted(x.value.shape(), x.order));
    return paid;
  }

  std::vector<Value> settle_all(const std::vector<Deferred>& all) {
    return collect(all, [&](const Deferred& x) { return settle(x); });
  }

  Graph result_;
  std::map<Key, Value> paid_;
};

}  // namespace

void sink_transposes(Graph& graph) { graph = TransposeSinker().run(graph); }

}  // namespace hexport
