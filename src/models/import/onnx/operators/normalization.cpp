#include "core/ops/layout.h"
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

/// x is [n, channels, ...], and the gain and the bias have a value for each channel or each group.
Value normalize_groups(const Operation& op, Value x, int64_t groups) {
  const Shape shape = x.shape();
  const auto for_channels = [&](Value each) {
    const int64_t count = std::max<int64_t>(each.shape().count(), 1);
    return flattened(broadcast_to(along(each, 0, 2), {count, shape[1] / count}));
  };
  const Value image = to_channel_last(x.rank() == 4 ? x : reshape(x, {shape[0], shape[1], shape.count_after(1)}));
  const Value y =
      add_op(GroupNorm{groups, epsilon_of(op)}, {image, for_channels(op.input(1)), for_channels(op.input(2))});
  return reshape(to_channel_first(y, x.rank() == 4 ? 4 : 3), shape);
}

/// PyTorch writes a group norm as this, on an image whose groups it has reshaped into channels.
Value import_instance_normalization(Operation& op) {
  const Value x = op.input(0, 2), source = x.is<Reshape>() ? x.input(0) : x;
  const int64_t groups = std::max<int64_t>(x.shape()[1], 1);
  const bool is_grouped = source.rank() > 2 && source.shape()[0] == x.shape()[0] && source.shape()[1] % groups == 0;
  return reshape(normalize_groups(op, is_grouped ? source : x, groups), x.shape());
}

/// ONNX Runtime's, for diffusion models. The inputs after the gain and the bias are added to x first.
Value import_fused_group_norm(Operation& op) {
  const bool is_last = op.flag("channels_last", true);
  Value x = op.input(0, 4, 4);
  if (const Value skip = op.optional(3)) {
    const bool is_vector = skip.rank() == 2;
    x = affine(x, {}, op.optional(4)) + (is_vector ? reshape(skip, {skip.shape()[0], 1, 1, skip.shape()[1]}) : skip);
    if (!is_last) fail("it adds to an image that is not channel-last");
    op.set_output(1, x);
  }
  Value y = normalize_groups(op, is_last ? to_channel_first(x, 4) : x, op.extent("groups"));
  if (op.flag("activation")) y = unary(kSilu, y);
  return is_last ? to_channel_last(y) : y;
}

/// BERT's embeddings: ids, segments, three tables, a gain, a bias, a mask and positions.
Value import_embed_layer_normalization(Operation& op) {
  const Value ids = op.input(0, 2, 2);
  Value sum = gather(op.input(2), 0, ids) +
              (op.optional(8) ? gather(op.input(3), 0, op.input(8)) : slice(op.input(3), 0, 0, ids.shape()[1]));
  if (op.optional(1)) sum = sum + gather(op.input(4), 0, op.input(1));
  const Value mask = op.optional(7) ? cast(op.input(7), DType::kI32) : broadcast_to(number(ids, 0), ids.shape());
  op.set_output(1, flattened(reduce(Reduce::Function::kSum, mask, {1})));
  op.set_output(2, sum);
  return normalize_from(2, {op.real("epsilon", 1e-12f)}, sum, op.input(5), op.input(6));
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
    {"GroupNormalization", [](Operation& op) { return normalize_groups(op, op.input(0, 2), op.extent("num_groups")); }},
    {"InstanceNormalization", import_instance_normalization},
    {"LayerNormalization", import_layer_normalization},
    {"LpNormalization", import_lp_normalization},
    {"MeanVarianceNormalization", import_mean_variance_normalization},
    {"RMSNormalization", import_rms_normalization},
    {"SimplifiedLayerNormalization", import_rms_normalization},  // ONNX Runtime puts it in ONNX's own domain.
    {"com.microsoft.EmbedLayerNormalization", import_embed_layer_normalization},
    {"com.microsoft.GroupNorm", import_fused_group_norm},
    {"com.microsoft.SkipGroupNorm", import_fused_group_norm},
    {"com.microsoft.SkipLayerNormalization", import_skip_normalization<true>},
    {"com.microsoft.SkipSimplifiedLayerNormalization", import_skip_normalization<false>},
};

}  // namespace hexport::onnx
