#include "compiler/targets/htp/decoder/step_form.h"

#include <map>
#include <numeric>

#include "compiler/ir/build.h"
#include "compiler/ir/interpreter.h"
#include "compiler/targets/htp/decoder/join_stages.h"
#include "core/ops/cast.h"
#include "core/ops/gather.h"
#include "core/ops/layout.h"
#include "core/ops/product.h"
#include "support/common/collect.h"

namespace hexport::htp {
namespace {

constexpr std::pair<bool StepForm::*, std::string_view> kStepOptions[] = {
    {&StepForm::products_by_head, "a product for each head"},
    {&StepForm::rope_by_head, "RoPE for each head"},
    {&StepForm::more_rows, "tokens in 16 rows"}};

// Channels. For a single place Qualcomm's compiler keeps a layer's whole result in padded tiles, and beyond this that
// spills. With the place repeated in eight rows it does not.
constexpr int64_t kMostForOnePlace = 1 << 16;

// Layout ops, which keep their input's encoding.

Value shaped(Value x, const Shape& shape) { return encoded_as(x, reshape(x, shape)); }
Value part_of(Value x, int64_t axis, int64_t start, int64_t count) {
  return encoded_as(x, slice(x, axis, start, count));
}
Value joined_along(int64_t axis, const std::vector<Value>& parts) {
  return encoded_as(parts.at(0), concat(parts, axis));
}

/// The channels of each token. They are laid out side by side, or as stacks of heads, or both ways.
struct Channels {
  Value flat;  ///< [1, rows, columns, channels].
  std::vector<Value> stacks;
  Value past;  ///< The cache that keys or values join.
};

/// Each op that computes is written once for each stack. Those that only tell heads apart are dropped, and an operand
/// is laid out when an op needs it.
class StepWriter {
 public:
  StepWriter(const Graph& joined, int64_t tokens, const StepForm& form)
      : joined_(joined),
        form_(form),
        tokens_(tokens),
        rows_(std::gcd<int64_t>(tokens, form.more_rows ? 16 : 8)),
        head_axis_(tokens == 1 ? 2 : 1),
        values_(joined.size()) {}

  Graph write() && {
    for (NodeId id = 0; id < joined_.size(); ++id) {
      graph_.set_scope_of(joined_[id]);
      values_[id] = write(joined_[id]);
    }
    for (const auto& [name, id] : joined_.outputs()) {
      const auto cached = fresh_.find(id);
      graph_.add_output(name, cached != fresh_.end() ? cached->second : shaped(flat(id), joined_[id].type.shape));
    }
    return graph_.pruned();
  }

 private:
  Channels write(const Node& node) {
    if (!node.op) {
      const Value copy = graph_.add_copy(node, {});
      const bool has_tokens = node.port != PortRole::kData && node.port != PortRole::kTokens;
      return {has_tokens ? folded(copy) : copy};
    }
    const NodeId first = node.inputs[0];
    if (node.op.is<Reshape>() || node.op.is<Transpose>()) return values_[first];
    if (node.op.is<Concat>() && is_mask(joined_[first].port)) return values_[first];
    if (node.op.is<Concat>() && joined_[first].role == Node::Role::kInput) {
      Channels fresh = values_[node.inputs.at(1)];
      return fresh.past = values_[first].flat, fresh;
    }
    if (node.port == PortRole::kKeys || node.port == PortRole::kValues) return multiply_by_cache(node);

    if (node.op.is<Linear>() && tokens_ == 1 && node.type.shape[-1] > kMostForOnePlace) return {in_eight_rows(node)};

    const int64_t depth = depth_read_by(node);
    if (node.op.is<Gather>() || depth == channels_of(first))
      return {folded(graph_.add_copy(node, collect(node.inputs, [&](NodeId id) { return flat(id); })))};
    const int64_t heads = channels_of(first) / depth;
    const std::vector<Value>& held = values_[first].stacks;
    const int64_t at_once = !held.empty() ? heads_in(held[0]) : form_.rope_by_head ? 1 : heads;
    Channels result;
    for (int64_t head = 0; head < heads; head += at_once) {
      const auto operand = [&](NodeId id) { return operand_for(id, head, at_once, id == first ? depth : 0); };
      result.stacks.push_back(graph_.add_copy(node, collect(node.inputs, operand)));
    }
    return result;
  }

  Value in_eight_rows(const Node& layer) {
    std::vector<Value> inputs = collect(layer.inputs, [&](NodeId id) { return flat(id); });
    inputs[0] = joined_along(1, std::vector(8, inputs[0]));
    return part_of(shaped(graph_.add_copy(layer, inputs), {1, 1, 8, -1}), 2, 0, 1);
  }

  /// An op that takes each element by itself suits any layout.
  int64_t depth_read_by(const Node& node) const {
    const NodeId first = node.inputs[0];
    const bool is_alone = std::all_of(node.inputs.begin() + 1, node.inputs.end(), [&](NodeId id) {
      return joined_[id].role == Node::Role::kConstant && joined_[id].type.rank() == 0;
    });
    if (!is_alone || !(node.op.is<Cast>() || node.op.is<Binary>())) return joined_[first].type.shape[-1];
    return (values_[first].stacks.empty() ? values_[first].flat : values_[first].stacks[0]).shape()[-1];
  }

  Channels multiply_by_cache(const Node& node) {
    const NodeId left = node.inputs.at(0), right = node.inputs.at(1);
    const bool keys = node.port == PortRole::kKeys;
    const Shape& cache = joined_[right].type.shape;
    const int64_t groups = cache[0], size = cache[keys ? 2 : 3], depth = joined_[left].type.shape[-1];
    const int64_t sharers = channels_of(left) / depth / groups, at_once = form_.products_by_head ? 1 : sharers;
    const Value past = values_[right].past;
    Channels result;
    std::vector<Value> fresh;
    for (int64_t group = 0; group < groups; ++group) {
      Value own = shaped(stack(right, group, 1, size), {1, 1, tokens_, size});
      fresh.push_back(own = keys ? encoded_as(own, transpose(own, {0, 1, 3, 2})) : own);
      if (past) own = joined_along(keys ? 3 : 2, {part_of(past, 0, group, 1), own});
      for (int64_t head = group * sharers; head < (group + 1) * sharers; head += at_once)
        result.stacks.push_back(graph_.add_copy(node, {stack(left, head, at_once, depth), own}));
    }
    fresh_[past ? joined_[right].inputs[1] : right] = joined_along(0, fresh);
    return result;
  }

  /// What meets some heads of an op's first operand: its own such heads, a table that they share, or a constant.
  Value operand_for(NodeId id, int64_t head, int64_t count, int64_t depth) {
    if (id == kNoNode) return {};
    const Node& node = joined_[id];
    if (node.role == Node::Role::kConstant)
      return node.type.rank() == 4 ? stacked_constant(node, head, count) : values_[id].flat;
    if (depth == 0) depth = node.type.shape[-1];
    if (channels_of(id) != depth) return stack(id, head, count, depth);
    const Value table = flat(id);
    Value& tiled = tiled_[{table.id(), count}];
    return tokens_ == 1 ? table : tiled ? tiled : tiled = joined_along(1, std::vector(count, table));
  }

  /// Of [1, heads, 1, depth].
  Value stacked_constant(const Node& node, int64_t head, int64_t count) {
    std::vector<int32_t> picks(count * rows_);
    for (int64_t row = 0; int32_t& pick : picks) pick = static_cast<int32_t>(head + row++ / rows_);
    const Tensor rows = evaluate(Gather{1}, {node.stored, Tensor::of({std::ssize(picks)}, picks)});
    return graph_.add_constant(rows.reshaped(Shape{1, 1, 1, node.type.shape[3]}.with(head_axis_, std::ssize(picks))),
                               node.encoding);
  }

  Value folded(Value x) const { return shaped(x, {1, rows_, tokens_ / rows_, x.shape()[-1]}); }
  int64_t heads_in(Value stack) const { return stack.shape()[head_axis_] / rows_; }

  int64_t channels_of(NodeId id) const {
    const auto& [side_by_side, stacks, past] = values_[id];
    return side_by_side ? side_by_side.shape()[-1] : std::ssize(stacks) * heads_in(stacks[0]) * stacks[0].shape()[3];
  }

  Value flat(NodeId id) {
    if (id == kNoNode) return {};
    Channels& value = values_[id];
    if (value.flat) return value.flat;
    std::vector<Value> heads;
    for (const Value stack : value.stacks) {
      if (tokens_ == 1) heads.push_back(shaped(stack, {1, 1, 1, -1}));
      for (int64_t head = 0; tokens_ > 1 && head < heads_in(stack); ++head)
        heads.push_back(part_of(stack, 1, head * rows_, rows_));
    }
    return value.flat = joined_along(3, heads);
  }

  /// [1, count * rows, columns, depth]; or for one token, [1, 1, count, depth].
  Value stack(NodeId id, int64_t first, int64_t count, int64_t depth) {
    const std::vector<Value>& held = values_[id].stacks;
    std::vector<Value> parts;
    if (!held.empty() && held[0].shape()[3] == depth) {
      const int64_t each = heads_in(held[0]), taken = std::gcd(std::gcd(each, count), first);
      for (int64_t head = first; head < first + count; head += taken)
        parts.push_back(part_of(held.at(head / each), head_axis_, head % each * rows_, taken * rows_));
    } else if (tokens_ == 1) {
      parts.push_back(shaped(part_of(flat(id), 3, first * depth, count * depth), {1, 1, count, depth}));
    } else {
      for (int64_t head = first; head < first + count; ++head)
        parts.push_back(part_of(flat(id), 3, head * depth, depth));
    }
    return joined_along(head_axis_, parts);
  }

  const Graph& joined_;
  StepForm form_;
  int64_t tokens_, rows_, head_axis_;
  Graph graph_;
  std::vector<Channels> values_;
  std::map<NodeId, Value> fresh_;                      // The new keys and values, as the cache takes them.
  std::map<std::pair<NodeId, int64_t>, Value> tiled_;  // A table, for a stack of so many heads.
};

}  // namespace

std::vector<std::string> StepForm::names() const {
  std::vector<std::string> names;
  for (const auto& [option, name] : kStepOptions) {
    if (this->*option) names.emplace_back(name);
  }
  return names;
}

StepForm StepForm::named(const std::vector<std::string>& names) {
  StepForm form;
  for (const auto& [option, name] : kStepOptions) form.*option = std::ranges::count(names, name) > 0;
  return form;
}

std::vector<StepForm> step_forms(int64_t tokens) {
  if (tokens == 1) return {{}, {.products_by_head = true}};
  std::vector<StepForm> forms = {{}, {.products_by_head = true}, {.products_by_head = true, .rope_by_head = true}};
  if (tokens % 128 == 0) forms.push_back({.products_by_head = true, .more_rows = true});
  return forms;
}

Graph in_form(const Graph& joined, int64_t tokens, const StepForm& form) {
  return StepWriter(joined, tokens, form).write();
}

}  // namespace hexport::htp
