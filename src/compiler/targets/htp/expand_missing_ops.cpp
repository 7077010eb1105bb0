#include <cmath>

#include "compiler/ir/build.h"
#include "compiler/ir/interpreter.h"
#include "compiler/ir/tensors.h"
#include "compiler/passes/operands.h"
#include "compiler/targets/htp/legalize.h"
#include "compiler/targets/htp/lower.h"
#include "core/ops/cast.h"
#include "core/ops/conv.h"
#include "core/ops/gather.h"
#include "core/ops/layout.h"
#include "core/ops/normalize.h"
#include "core/ops/pool.h"
#include "core/ops/product.h"
#include "core/ops/reduce.h"
#include "core/ops/resize.h"
#include "core/ops/sample.h"

namespace hexport::htp {
namespace {

Value expand_unary(Value root, Value x) {
  using enum Unary::Function;
  // The two differ by at most 0.0005, a quarter of the error of the NPU's own 16-bit GELU on inputs within 8.
  if (is(root, kGeluTanh)) return unary(kGelu, x);
  if (is(root, kSign)) {
    const auto above = [](Value a, Value b) { return add_op(Cast{}, {binary(Binary::Function::kLess, b, a)}); };
    return above(x, scalar(x, 0)) - above(scalar(x, 0), x);
  }
  if (is(root, kSoftplus)) return unary(kRelu, x) - unary(kLog, unary(kSigmoid, unary(kAbs, x)));
  return {};
}

Value expand_power(Value x, Value exponent) {
  if (!exponent.is_constant() || exponent.type() != Type{DType::kF32, Shape::filled(exponent.rank(), 1)} ||
      exponent.rank() > x.rank())
    return {};
  const float power = exponent.tensor().values()[0];
  if (power == 0.5f) return unary(Unary::Function::kSqrt, x);
  if (power == 2) return x * x;
  if (power == 3) return x * x * x;
  if (power == 4) return expand_power(x * x, scalar(x, 2));
  return power < 0 ? scalar(x, 1) / (power == -1 ? x : binary(Binary::Function::kPower, x, scalar(x, -power)))
                   : Value();
}

/// Given a divisor to broadcast, QNN wraps a quotient that is below its range round to the top, as it does all that a
/// ReLU after it should make zero.
Value expand_quotient(Value x, Value divisor, const Shape& shape) {
  const Tensor known = is_plain_constant(divisor) ? divisor.tensor() : Tensor();
  if (known.present() && std::ranges::all_of(known.values(), [](float d) { return std::isnormal(1 / d); }))
    return x * (scalar(x, 1) / divisor);
  return divisor.shape() == shape || divisor.is_constant() ? Value() : x / add_op(Broadcast{shape}, {divisor});
}

Value expand_norm(const Norm& norm, Value x, Value gain, Value bias) {
  if (!gain) return add_op(norm, {x, x.graph().add_constant(Tensor::filled({x.shape()[-1]}, 1)), bias});
  // In fp16, RmsNorm with a bias passes the validator and gives wrong answers.
  return !norm.center && bias ? add_op(norm, {x, gain}) + bias : Value();
}

/// Any resize is a matrix on each axis, which resizing the identity reveals.
Value expand_resize(const Resize& resize, Value x) {
  const auto along_width = [&](Value image, const Resize::Axis& axis) {
    const int64_t extent = image.shape()[2];
    const Tensor identity = identity_matrix(extent).reshaped({1, 1, extent, extent});
    Resize probe = resize;
    probe.height = {};
    probe.width = axis;
    return add_op(MatMul{}, {image.graph().add_constant(evaluate(probe, {identity})), image});
  };
  const Dims swap{0, 2, 1, 3};
  return transpose(along_width(transpose(along_width(x, resize.width), swap), resize.height), swap);
}

/// QNN's own padding is zeros.
Value expand_pad(const Pad& pad, Value x) {
  for (int axis = 0; axis < x.rank(); ++axis) {
    std::vector<Value> parts = {x};
    const auto block = [&](int64_t extent) {
      return x.graph().add_constant(Tensor::filled(x.shape().with(axis, extent), pad.value));
    };
    if (pad.before[axis] > 0) parts.insert(parts.begin(), block(pad.before[axis]));
    if (pad.after[axis] > 0) parts.push_back(block(pad.after[axis]));
    x = concat(parts, axis);
  }
  return x;
}

/// With any padding but the usual, QNN's mean can be garbage, even if the padding is an op of its own. A depthwise
/// convolution takes the mean of the whole window, and each is then corrected by the share that was real.
Value expand_mean_pool(const Pool& pool, Value x) {
  const Window& window = pool.window;
  const auto is_padded_by = [&](const Dims& pads) { return window.pads_before == pads && window.pads_after == pads; };
  const bool is_usual = pool.kernel == Dims{3, 3} && is_padded_by({1, 1}) && window.strides.count() <= 4;
  if (pool.function == Pool::Function::kMax || is_padded_by({0, 0}) || is_usual) return {};
  const auto mean_of = [&](Value image) {
    const int64_t channels = image.shape()[3];
    const Tensor shares = Tensor::filled(Shape{channels} + pool.kernel + Shape{1}, 1.0f / pool.kernel.count());
    return add_op(Conv{window, channels}, {image, x.graph().add_constant(shares)});
  };
  if (pool.function == Pool::Function::kMeanWithPadding) return mean_of(x);
  const Value ones = x.graph().add_constant(Tensor::filled({1, x.shape()[1], x.shape()[2], 1}, 1));
  return mean_of(x) * (scalar(x, 1) / mean_of(ones));
}

/// In 16 bits, an extreme over two axes of which one has extent 1 can come out wrong.
Value expand_reduce(const Reduce& reduce, Value x) {
  Reduce trimmed = reduce;
  while (trimmed.first < trimmed.last && x.shape()[trimmed.last] == 1) --trimmed.last;
  while (trimmed.first < trimmed.last && x.shape()[trimmed.first] == 1) ++trimmed.first;
  return Op(trimmed) == Op(reduce) ? Value() : add_op(trimmed, {x});
}

Value expand_backward_slice(const Slice& slice, Value x) {
  std::vector<int32_t> indices(slice.count);
  for (int64_t i = 0; i < slice.count; ++i) indices[i] = static_cast<int32_t>(slice.start + i * slice.step);
  return add_op(Gather{slice.axis}, {x, x.graph().add_constant(Tensor::of({slice.count}, indices))});
}

Value expand_computed_linear(Value x, Value weights, Value bias) {
  const Value product = add_op(MatMul{}, {x.rank() > 1 ? x : reshape(x, {1, -1}), transpose(weights, {1, 0})});
  const Value result = reshape(product, x.shape().with(-1, weights.shape()[0]));
  return bias ? result + bias : result;
}

/// Two tensors that take turns along the last axis, as the halves of an interleaved RoPE do. Joined on an axis of 1,
/// each number would fill a whole tile, so a product with ones and zeros moves them.
Value expand_interleaving(Value root) {
  constexpr int64_t kWidest = 512, kManyElements = 4096;
  const Value even = root.input(0), odd = root.input(1);
  if (root.inputs().size() != 2 || root.rank() < 2 || root.shape()[-1] != 2 || even.shape()[-1] != 1 ||
      root.shape()[-2] > kWidest || root.shape()[-2] < 4 || root.type().count() < kManyElements)
    return {};
  const Shape half = even.shape().part(0, even.rank() - 1);
  const int64_t width = half[-1];
  const Tensor order = evaluate(Transpose{{1, 0, 2}}, {identity_matrix(2 * width).reshaped({2, width, 2 * width})});
  const Value halves = concat({reshape(even, half), reshape(odd, half)}, half.rank() - 1);
  return reshape(linear(halves, root.graph().add_constant(order.reshaped({2 * width, 2 * width}))), root.shape());
}

/// Neither the order of the pixels nor having each of them twice is anything to it. A signal is folded, into as many of
/// a tile's 8 rows as divide it. With an odd width, QNN's kernel counts in whatever an earlier op left beside the last
/// column, which shows only in a graph large enough to reuse its memory.
Value expand_group_norm(Value root) {
  const Shape& shape = root.shape();
  const auto normalized = [&](Value x) { return add_op(root.op(), {x, root.input(1), root.input(2)}); };
  int64_t rows = 8;
  while (shape[2] % (2 * rows) != 0 && rows > 1) --rows;
  if (shape[2] % 2 != 0) return slice(normalized(concat({root.input(0), root.input(0)}, 2)), 2, 0, shape[2]);
  if (shape[1] > 1 || rows == 1) return {};
  return reshape(normalized(reshape(root.input(0), {shape[0], rows, shape[2] / rows, shape[3]})), shape);
}

/// A grid with few columns takes nine times as long as the same points in one row.
Value expand_grid_sample(Value root) {
  constexpr int64_t kFewColumns = 8;
  const Shape grid = root.input(1).shape();
  if (grid[1] == 1 || grid[2] >= kFewColumns) return {};
  return reshape(add_op(root.op(), {root.input(0), reshape(root.input(1), {grid[0], 1, grid[1] * grid[2], 2})}),
                 root.shape());
}

}  // namespace

Value expand_logic(Value root) {
  const Value a = root.input(0), b = root.input(1);
  if (a.type().dtype != DType::kBool || root.node().on_host) return {};
  if (root.op() == Op(Cast{})) return add_op(Select{}, {a, scalar(a, 1), scalar(a, 0)});
  const auto is_false = [](Value x) {
    return x.is_constant() && x.rank() == 0 && x.tensor().values<uint8_t>()[0] == 0;
  };
  if (!is(root, Binary::Function::kEqual) || is_false(b)) return {};
  const Value no = root.graph().add_constant(Tensor::scalar(0).to(DType::kBool));
  const Value neither = binary(Binary::Function::kEqual, binary(Binary::Function::kMax, a, b), no);
  return binary(Binary::Function::kMax, binary(Binary::Function::kMin, a, b), neither);
}

Value expand_missing_ops(Value root) {
  if (root.type().dtype != DType::kF32 || root.type().count() == 0 || root.node().on_host) return {};
  const Value x = root.input(0), second = root.input(1), third = root.input(2);
  if (root.is<Unary>()) return expand_unary(root, x);
  if (is(root, Binary::Function::kPower)) return expand_power(x, second);
  if (is(root, Binary::Function::kDivide) && !(x.is_constant() && second.is_constant()))
    return expand_quotient(x, second, root.shape());
  if (const auto norm = root.as<Norm>()) return expand_norm(*norm, x, second, third);
  if (root.is<Concat>()) return expand_interleaving(root);
  if (root.is<GroupNorm>()) return expand_group_norm(root);
  if (root.is<GridSample>()) return expand_grid_sample(root);
  if (const auto pool = root.as<Pool>()) return expand_mean_pool(*pool, x);
  if (const auto reduce = root.as<Reduce>()) return expand_reduce(*reduce, x);
  if (root.is<Conv>()) return expand_conv(root);
  if (const auto pad = root.as<Pad>(); pad && pad->value != 0) return expand_pad(*pad, x);
  if (const auto slice = root.as<Slice>(); slice && slice->step <= 0) return expand_backward_slice(*slice, x);
  if (root.is<Resize>() && !resize_mode_of(root.op(), x.shape())) return expand_resize(*root.as<Resize>(), x);
  if (root.is<Linear>() && (!second.is_constant() || (third && !third.is_constant()))) {
    return expand_computed_linear(x, second, third);
  }
  return {};
}

}  // namespace hexport::htp
