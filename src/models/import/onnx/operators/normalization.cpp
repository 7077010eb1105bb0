#include "core/ops/normalize.h"
#include "models/import/onnx/operators/algebra.h"

namespace hexport::onnx {
namespace {

float epsilon_of(const Operation& op) { return op.real("epsilon", 1e-5f); }

/// Normalizes the axes from `axis` on as one. A gain and a bias with just those axes become part of the Norm.
Value normalize_from(int axis, const Norm& norm, Value x, Value gain, Value bias) {
  const Shape normalized = x.shape().part(axis, x.rank());
  const Value rows = reshape(x, x.shape().part(0, axis) + Shape{normalized.count()});
  const auto fits = [&](Value part) { return !part || part.shape() == normalized; };
  if (!fits(gain) || !fits(bias)) return affine(reshape(add_op(norm, {rows}), x.shape()), gain, bias);
  const auto flat = [&](Value part) { return part ? reshape(part, {normalized.count()}) : part; };
  return reshape(add_op(norm, {rows, flat(gain), flat(bias)}), x.shape());
}

Value import_layer_normalization(Operation& op) {
  const Value x = op.input(0);
  const int axis = op.axis(-1);
  if (op.wants(1) || op.wants(2)) {
    const Value mean = reduce(Reduce::Function::kMean, x, axes_from(axis, x));
    const Value variance = reduce(Reduce::Function::kMean, power(x - mean, 2), axes_from(axis, x));
    op.set_output(1, mean);
    op.set_output(2, number(x, 1) / unary(kSqrt, variance + epsilon_of(op)));
  }
  return normalize_from(axis, {epsilon_of(op)}, x, op.input(1), op.optional(2));
}

Value import_rms_normalization(Operation& op) {
  return normalize_from(op.axis(-1), {epsilon_of(op), false}, op.input(0), op.input(1), {});
}

/// The inputs are x, the residual, the gain, the norm's bias if it centres, and a bias for x.
template <bool kCenter>
Value import_skip_normalization(Operation& op) {
  const Value sum = affine(op.input(0, 1), {}, op.optional(kCenter ? 4 : 3)) + op.input(1);
  op.set_output(3, sum);
  return normalize_from(sum.rank() - 1, {op.real("epsilon", 1e-12f), kCenter}, sum, op.input(2),
                        kCenter ? op.optional(3) : Value());
}

Value import_batch_normalization(Operation& op) {
  if (op.flag("training_mode")) fail("it is in training mode\n  export the model after calling eval()");
  const Value x = op.input(0, 2);
  const Value gain = op.input(1) / unary(kSqrt, op.input(4) + epsilon_of(op));
  return affine(x, along(gain, 1, x.rank()), along(op.input(2) - op.input(3) * gain, 1, x.rank()));
}

Value normalize_groups(const Operation& op, int64_t groups) {
  const Value x = op.input(0, 2);
  const Value normalized =
      add_op(Norm{epsilon_of(op)},
             {reshape(x, {x.shape()[0], groups, x.shape().count_after(0) / std::max<int64_t>(groups, 1)})});
  // Opset 18 has a gain and a bias for each group, and later ones for each channel.
  const Value scaled = op.input(1).shape().count() == x.shape()[1] ? reshape(normalized, x.shape()) : normalized;
  return reshape(affine(scaled, along(op.input(1), 1, scaled.rank()), along(op.input(2), 1, scaled.rank())), x.shape());
}

Value import_lp_normalization(Operation& op) {
  const Value x = op.input(0);
  const auto p = static_cast<double>(op.extent("p", 2));
  const Value length = power(reduce(Reduce::Function::kSum, power(p == 2 ? x : absolute(x), p), {op.axis(-1)}), 1 / p);
  return x / clip(length, std::numeric_limits<float>::min(), kInfinity);  // Zeros stay zeros.
}

Value import_mean_variance_normalization(Operation& op) {
  const Value x = op.input(0);
  const Dims axes = axes_within(op.has("axes") ? op.attribute("axes").integers : Integers{0, 2, 3}, x.rank());
  const Value centered = x - reduce(Reduce::Function::kMean, x, axes);
  return centered /
         (unary(kSqrt, reduce(Reduce::Function::kMean, power(centered, 2), axes)) + op.real("epsilon", 1e-9f));
}

}  // namespace

const Operators kNormalizationOperators = {
    {"BatchNormalization", import_batch_normalization},
    {"GroupNormalization", [](Operation& op) { return normalize_groups(op, op.extent("num_groups")); }},
    {"InstanceNormalization", [](Operation& op) { return normalize_groups(op, op.input(0, 2).shape()[1]); }},
    {"LayerNormalization", import_layer_normalization},
    {"LpNormalization", import_lp_normalization},
    {"MeanVarianceNormalization", import_mean_variance_normalization},
    {"RMSNormalization", import_rms_normalization},
    {"SimplifiedLayerNormalization", import_rms_normalization},  // ONNX Runtime puts it in ONNX's own domain.
    {"com.microsoft.SkipLayerNormalization", import_skip_normalization<true>},
    {"com.microsoft.SkipSimplifiedLayerNormalization", import_skip_normalization<false>},
};

}  // namespace hexport::onnx
