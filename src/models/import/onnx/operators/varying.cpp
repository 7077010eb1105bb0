// How operators work on tensors whose shape depends on the data (see lengths.h). Most are imported as usual, at their
// capacity, and a rule here says what their result's extents are.

#include "core/ops/layout.h"
#include "models/import/onnx/operators/algebra.h"
#include "support/common/collect.h"

namespace hexport::onnx {
namespace {

using Import = Value (*)(Operation&);
using Rule = Value (*)(Operation&, Import usual);

/// Only the first `count` inputs may vary.
void require_fixed_after(const Operation& op, size_t count) {
  for (size_t index = count; index < op.inputs.size(); ++index) {
    if (op.lengths.varies(op.inputs[index])) refuse_varying(op, index);
  }
}

/// The result of two extents that broadcast. Unless they are known to be equal, either may turn out to be 1.
Extent broadcast_extent(Lengths& lengths, const Extent& a, const Extent& b) {
  if (a.is(1) || b.is(1)) return a.is(1) ? b : a;
  if (!a.length || !b.length) return a.length ? b : a;
  if (a.length == b.length) return a.most < b.most ? a : b;
  return lengths.measure(select(equal(a.length, number(a.length, 1)), b.length, a.length), std::max(a.most, b.most));
}

Extents broadcast_extents(Lengths& lengths, Extents a, Extents b) {
  if (a.size() < b.size()) std::swap(a, b);
  for (size_t axis = 0, first = a.size() - b.size(); axis < b.size(); ++axis)
    a[first + axis] = broadcast_extent(lengths, a[first + axis], b[axis]);
  return a;
}

/// x at a capacity that broadcasts to that of the result.
Value conformed(const Lengths& lengths, Value x, const Extents& result) {
  const Extents own = lengths.of(x);
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Extent& wanted = result[result.size() - x.rank() + axis];
    if (!own[axis].length) continue;
    const Value last = cast(own[axis].length + -1, DType::kI32);
    x = own[axis].length == wanted.length ? cut_or_padded(x, axis, wanted.most)
                                          : gather(x, axis, minimum(positions(x.graph(), wanted.most, 0, 1), last));
  }
  return x;
}

Value elementwise(Operation& op, Import usual) {
  Extents extents;
  for (const Value x : op.inputs) extents = x ? broadcast_extents(op.lengths, extents, op.lengths.of(x)) : extents;
  for (Value& x : op.inputs) x = x ? conformed(op.lengths, x, extents) : x;
  return op.lengths.with(usual(op), extents);
}

/// For an operator that treats alike, and apart, the entries of the first input's axes before `end`.
Value along_leading_axes(Operation& op, Import usual, int end) {
  require_fixed_after(op, 1);
  const Extents own = op.lengths.of(op.input(0));
  op.outputs[0] = usual(op);
  for (Value& output : op.outputs) {
    Extents extents = output ? op.lengths.of(output) : Extents();
    for (size_t axis = 0; axis < own.size() && output; ++axis) {
      if (!own[axis].length) continue;
      if (std::cmp_greater_equal(axis, end) || extents.size() != own.size() || extents[axis].most != own[axis].most)
        refuse_varying(op, 0);
      extents[axis] = own[axis];
    }
    if (output) output = op.lengths.with(output, extents);
  }
  return op.outputs[0];
}

Value for_each_image(Operation& op, Import usual) { return along_leading_axes(op, usual, op.flag("transA") ? 0 : 1); }
Value before_axis(Operation& op, Import usual) {
  return along_leading_axes(op, usual, op.axis(op.opset < 13 ? 1 : -1));
}
Value for_each_element(Operation& op, Import usual) { return along_leading_axes(op, usual, kMaxRank); }

Value for_each_row(Operation& op, Import usual) {
  return along_leading_axes(op, usual, op.input(1).rank() == 2 ? op.input(0).rank() - 1 : 0);
}

Value cast_like(Operation& op, Import usual) { return op.lengths.with(usual(op), op.lengths.of(op.input(0))); }

Value as_usual(Operation& op, Import usual) { return usual(op); }

template <int kNeutralSign>
Value reduction(Operation& op, Import usual) {
  const Value x = op.input(0);
  Dims axes = axes_within(op.list("axes", 1), x.rank());
  if (axes.rank() == 0 && !op.flag("noop_with_empty_axes")) axes = axes_from(0, x);
  Extents extents;
  for (int axis = 0; const Extent& extent : op.lengths.of(x)) {
    const bool reduced = std::ranges::count(axes, axis) > 0;
    if (reduced && extent.length) {
      if (op.node.type == "ReduceMean") refuse_varying(op, 0);
      const Value neutral = number(
          x, kNeutralSign == 0 || (kNeutralSign < 0 && x.type().dtype == DType::kBool) ? 0 : kNeutralSign * kInfinity);
      op.inputs[0] = select(op.lengths.counts(x, axis), op.inputs[0], neutral);
    }
    if (!reduced || op.flag("keepdims", true)) extents.push_back(reduced ? Extent() : extent);
    ++axis;
  }
  return op.lengths.with(usual(op), extents);
}

Value transposed(Operation& op, Import usual) {
  const Value y = usual(op);
  const Extents own = op.lengths.of(op.input(0));
  if (!op.has("perm")) return op.lengths.with(y, {own.rbegin(), own.rend()});
  return op.lengths.with(y,
                         collect(axes_within(op.list("perm", 1), y.rank()), [&](int64_t axis) { return own[axis]; }));
}

Value unsqueezed(Operation& op, Import usual) {
  const Value y = usual(op);
  const Dims axes = axes_within(op.list("axes", 1), y.rank());
  Extents extents = op.lengths.of(op.input(0));
  for (int axis = 0; axis < y.rank(); ++axis) {
    if (std::ranges::count(axes, axis) > 0) extents.emplace(extents.begin() + axis);
  }
  return op.lengths.with(y, extents);
}

Value squeezed(Operation& op, Import /*usual*/) {
  Value x = op.input(0);
  Extents extents = op.lengths.of(x);
  const Dims axes = axes_within(op.list("axes", 1), x.rank());
  if (axes.rank() == 0) refuse_varying(op, 0);  // Its rank would depend on the data.
  for (int axis = x.rank() - 1; axis >= 0; --axis) {
    if (std::ranges::count(axes, axis) == 0) continue;
    if (extents[axis].length) x = cut_or_padded(x, axis, 1);
    x = reshape(x, without(x.shape(), axis));
    extents.erase(extents.begin() + axis);
  }
  return op.lengths.with(x, extents);
}

/// A shape in which at most one axis varies.
struct Layout {
  std::optional<Extent> varying;
  int64_t before = 1;  ///< The product of the extents before that axis...
  int64_t fixed = 1;   ///< and of all but it and a -1.

  Layout(const Operation& op, const Extents& extents) {
    for (const Extent& extent : extents) {
      if (extent.length && varying) refuse_varying(op, 0);
      if (extent.length) varying = extent, before = fixed;
      if (!extent.length && extent.most >= 0) fixed = saturating_multiply(fixed, extent.most);
    }
  }
};

/// The elements that count stay where they are, so the axis that varies must have as much before it as it had.
Value reshaped_to(Operation& op, Extents extents) {
  const Value x = op.input(0);
  const Layout from(op, op.lengths.of(x)), given(op, extents);
  for (Extent& open : extents) {
    if (!open.is(-1)) continue;
    const bool is_same_length = from.varying && given.varying && from.varying->length == given.varying->length;
    if (given.fixed == 0 || (given.varying && !is_same_length)) refuse_varying(op, 0);
    if (given.varying || !from.varying) {
      open = {from.fixed / given.fixed};
    } else {
      const Value length = from.varying->length;
      open = from.fixed == given.fixed ? *from.varying
                                       : op.lengths.measure(length * from.fixed / number(length, given.fixed),
                                                            x.shape().count() / given.fixed);
    }
  }
  const Layout to(op, extents);
  const Shape capacity = capacity_of(extents);
  check(Type{x.type().dtype, capacity}.validate(), "its shape");
  if (from.varying && to.varying && from.before != to.before) refuse_varying(op, 0);
  const int64_t rows = std::max<int64_t>(from.varying ? from.before : to.before, 1);
  const Value lines = cut_or_padded(reshape(x, {rows, x.shape().count() / rows}), 1, capacity.count() / rows);
  return op.lengths.with(reshape(lines, capacity), extents);
}

Value reshaped(Operation& op, Import /*usual*/) {
  const Extents own = op.lengths.of(op.input(0));
  Extents extents = extents_given(op, 1);
  for (size_t axis = 0; axis < std::min(own.size(), extents.size()); ++axis) {
    if (extents[axis].is(0) && !op.flag("allowzero")) extents[axis] = own[axis];
  }
  return reshaped_to(op, extents);
}

Value flattened_to_matrix(Operation& op, Import usual) {
  const Shape shape = usual(op).shape();
  const Extents own = op.lengths.of(op.input(0));
  const int axis = op.integer("axis", 1) == std::ssize(own) ? op.input(0).rank() : op.axis(1);
  const bool rows_vary =
      std::any_of(own.begin(), own.begin() + axis, [](const Extent& extent) { return !!extent.length; });
  return reshaped_to(op, rows_vary ? Extents{{-1}, {shape[1]}} : Extents{{shape[0]}, {-1}});
}

Value expanded(Operation& op, Import /*usual*/) {
  const Extents extents = broadcast_extents(op.lengths, op.lengths.of(op.input(0)), extents_given(op, 1));
  return op.lengths.with(broadcast_to(conformed(op.lengths, op.input(0), extents), capacity_of(extents)), extents);
}

Value counted_to(Operation& op, Import /*usual*/) {
  const Value start = op.input(0, 0, 0);
  const int64_t step = op.known_integer(2);
  if (is_float(start.type().dtype) || step <= 0 || step > kMaxExtent) op.require_known(0), op.require_known(1);
  const Value span = cast(op.input(1), DType::kI64) - cast(start, DType::kI64);
  const std::optional<Extent> extent = op.lengths.measure(
      step == 1 && op.is_known(0) && op.known_integer(0) == 0 ? op.input(1) : (span + (step - 1)) / number(span, step));
  if (!extent) op.require_known(0), op.require_known(1);
  const Value steps = cast(positions(op.graph, std::max<int64_t>(extent->most, 0), 0, 1), start.type().dtype);
  return op.lengths.with(steps * step + start, {{steps.shape()[0], extent->length}});
}

Value gathered(Operation& op, Import /*usual*/) {
  const Value x = op.input(0), indices = op.input(1);
  const int axis = op.axis(0);
  Extents extents = op.lengths.of(x);
  const Extents picked = op.lengths.of(indices);
  const Value y = extents[axis].length ? gather(op.lengths.filled(x, axis, 0), axis, from_start(op, indices, x, axis))
                                       : gather(x, axis, indices);
  extents.insert(extents.erase(extents.begin() + axis), picked.begin(), picked.end());
  return op.lengths.with(y, extents);
}

/// Along an axis that varies, the entries that count are then brought together.
Value joined_up(Operation& op, Import /*usual*/) {
  const int axis = op.axis({});
  Extents extents = op.lengths.of(op.input(0));
  for (size_t index = 0; index < op.inputs.size(); ++index) {
    const Extents own = op.lengths.of(op.input(index, op.input(0).rank(), op.input(0).rank()));
    for (size_t other = 0; other < own.size(); ++other) {
      if (extents[other].length && (!own[other].length || own[other].most < extents[other].most))
        extents[other] = own[other];
    }
  }
  Values parts, masks;
  bool has_gaps = false;
  for (const Value part : op.inputs) {
    extents[axis] = op.lengths.of(part)[axis];
    has_gaps = has_gaps || extents[axis].length;
    parts.push_back(op.lengths.varies(part) || part.shape().count() == 0 ? op.lengths.with(part, extents) : part);
    masks.push_back(flattened(op.lengths.counts(part, axis)));
  }
  if (parts.size() == 1) return parts[0];
  const Value whole = concat(parts, axis), found = has_gaps ? op.lengths.find_true(concat(masks, 0)) : Value();
  extents[axis] = has_gaps ? op.lengths.of(found)[0] : Extent{whole.shape()[axis]};
  return op.lengths.with(has_gaps ? gather(whole, axis, found) : whole, extents);
}

/// As in Python, by i64 scalars.
Value sliced_along(Operation& op, Value x, int axis, Value start, Value end, int64_t step) {
  Extents extents = op.lengths.of(x);
  Extent& extent = extents[axis];
  const auto known = [](Value scalar) { return elements_of<int64_t>(scalar.tensor())[0]; };
  start = op.lengths.settled(start), end = op.lengths.settled(end);
  op.constants.fold();
  if (start.is_constant() && end.is_constant()) {
    if (known(start) == 0 && known(end) >= extent.most && step == 1) return x;
    if (!extent.length) {
      const Value y = slice_range(x, axis, known(start), known(end), step);
      extent = {y.shape()[axis]};
      return op.lengths.with(y, extents);
    }
  }
  if (step <= 0 || step > kMaxExtent) op.require_known(1), op.require_known(2), refuse_varying(op, 0);
  const Value length = op.lengths.length_of(extent), zero = number(length, 0);
  const auto clamped = [&](Value index) {
    return minimum(maximum(select(less(index, zero), index + length, index), zero), length);
  };
  const Value first = clamped(start), span = maximum(clamped(end) - first, zero);
  extent = *op.lengths.measure(step == 1 ? span : (span + (step - 1)) / number(span, step));
  if (step == 1 && start.is_constant() && known(start) == 0) return op.lengths.with(x, extents);
  const Value steps = cast(positions(op.graph, extent.most, 0, 1), DType::kI64);
  return op.lengths.with(gather(x, axis, steps * step + first), extents);
}

/// One number of an input that is a list, as i64.
Value item_of(const Operation& op, size_t index, int64_t at) {
  return entry(cast(op.input(index, 1, 1), DType::kI64), 0, at);
}

Value sliced(Operation& op, Import /*usual*/) {
  require_fixed_after(op, 1);
  Value x = op.input(0);
  const int64_t count = op.input(1, 1, 1).shape()[0];
  const Dims axes = axes_or_first(op.list("axes", 3), count, x);
  const Integers steps = op.optional(4) ? op.known_integers(4) : Integers(count, 1);
  if (std::ssize(steps) != count) fail("its starts, ends and steps differ in length");
  for (int i = 0; i < count; ++i)
    x = sliced_along(op, x, static_cast<int>(axes[i]), item_of(op, 1, i), item_of(op, 2, i), steps[i]);
  return x;
}

Value split_up(Operation& op, Import usual) {
  const Value x = op.input(0);
  const int axis = op.axis(0);
  if (!op.lengths.of(x)[axis].length && (!op.optional(1) || op.is_known(1))) return for_each_element(op, usual);
  if (op.outputs.size() == 1) return x;
  if (!op.optional(1)) refuse_varying(op, 0);
  Value start = op.lengths.length_of({0});
  for (int64_t index = 0; Value & output : op.outputs) {
    const Value end = start + item_of(op, 1, index++);
    output = sliced_along(op, x, axis, std::exchange(start, end), end, 1);
  }
  return op.outputs.at(0);
}

Value padded(Operation& op, Import /*usual*/) {
  require_fixed_after(op, 1);
  if (op.text("mode", "constant") != "constant") op.require_known(1), refuse_varying(op, 0);
  const float value = padding_value(op);
  Value x = op.input(0);
  const Dims axes = axes_or_first(op.list("axes", 3), op.input(1, 1, 1).shape()[0] / 2, x);
  for (int i = 0; i < axes.rank(); ++i) {
    const auto axis = static_cast<int>(axes[i]);
    const std::optional<Extent> before = op.lengths.measure(item_of(op, 1, i));
    if (!before || before->length || before->most < 0) op.require_known(1), refuse_varying(op, 0);
    Extents extents = op.lengths.of(x);
    const Value length = op.lengths.length_of(extents[axis]) + before->most + item_of(op, 1, axes.rank() + i);
    const std::optional<Extent> total = op.lengths.measure(length);
    if (!total) op.require_known(1), refuse_varying(op, 0);
    const Dims none = Dims::filled(x.rank(), 0);
    const int64_t after = std::max<int64_t>(total->most - before->most - x.shape()[axis], 0);
    extents[axis] = *total;
    x = op.lengths.with(
        pad(op.lengths.filled(x, axis, value), none.with(axis, before->most), none.with(axis, after), value), extents);
  }
  return x;
}

struct VaryingRule {
  Rule rule;
  std::initializer_list<std::string_view> operators;
  unsigned shaping_inputs = 0;  ///< A bit for each input that brings the rule in too, if it is not a constant.
};

const VaryingRule kVaryingRules[] = {
    {as_usual,
     {"ArgMax", "ArgMin", "Compress", "GatherElements", "GatherND", "Identity", "If", "NonMaxSuppression", "NonZero",
      "RoiAlign", "Scatter", "ScatterElements", "ScatterND", "Shape", "Size", "TopK"}},
    {for_each_image,
     {"AveragePool", "BatchNormalization", "Conv", "ConvTranspose", "Gemm", "GlobalAveragePool", "GlobalMaxPool",
      "GroupNormalization", "InstanceNormalization", "MaxPool", "Resize"}},
    {before_axis, {"LayerNormalization", "LogSoftmax", "LpNormalization", "Softmax"}},
    {for_each_element, {"DequantizeLinear", "QuantizeLinear", "Tile", "Trilu"}},
    {for_each_row, {"MatMul"}},
    {cast_like, {"CastLike"}},
    {reduction<0>, {"ReduceL1", "ReduceL2", "ReduceMean", "ReduceSum", "ReduceSumSquare"}},
    {reduction<-1>, {"ReduceMax"}},
    {reduction<1>, {"ReduceMin"}},
    {transposed, {"Transpose"}},
    {unsqueezed, {"Unsqueeze"}},
    {squeezed, {"Squeeze"}},
    {flattened_to_matrix, {"Flatten"}},
    {gathered, {"Gather"}},
    {joined_up, {"Concat"}},
    {reshaped, {"Reshape"}, 0b10},
    {expanded, {"Expand"}, 0b10},
    {counted_to, {"Range"}, 0b11},
    {sliced, {"Slice"}, 0b110},
    {split_up, {"Split"}, 0b10},
    {padded, {"Pad"}, 0b10},
};

}  // namespace

void refuse_varying(const Operation& op, size_t input) {
  fail(
      "the shape of its input '{}' depends on the data, in a way that hexport cannot follow through this operator\n"
      "  export the model with a fixed number of results there, or end it before this node",
      op.node.inputs[input]);
}

Extents extents_given(const Operation& op, size_t index) {
  if (op.lengths.varies(op.input(index))) refuse_varying(op, index);
  if (op.is_known(index)) return collect(to_dims(op.known_integers(index)), [](int64_t most) { return Extent{most}; });
  Extents extents;
  for (int64_t at = 0; at < op.input(index, 1, 1).shape()[0]; ++at) {
    const std::optional<Extent> extent = at < kMaxRank ? op.lengths.measure(item_of(op, index, at)) : std::nullopt;
    if (!extent) op.require_known(index);
    extents.push_back(*extent);
  }
  return extents;
}

Value import_with_lengths(const Operator& known, Operation& op) {
  const auto varying = std::ranges::find_if(op.inputs, [&](Value x) { return op.lengths.varies(x); });
  for (const auto& [rule, operators, shaping_inputs] : kVaryingRules) {
    if (std::ranges::count(operators, known.name) == 0) continue;
    bool applies = varying != op.inputs.end();
    for (size_t index = 0; shaping_inputs >> index != 0; ++index)
      applies = applies || ((shaping_inputs >> index & 1) != 0 && op.optional(index) && !op.is_known(index));
    return applies && !op.outputs.empty() ? rule(op, known.import) : known.import(op);
  }
  if (varying == op.inputs.end()) return known.import(op);
  for (const Operators family : {kActivationOperators, kArithmeticOperators}) {
    if (std::ranges::count(family, known.name, &Operator::name) > 0) return elementwise(op, known.import);
  }
  refuse_varying(op, varying - op.inputs.begin());
}

}  // namespace hexport::onnx
