#include "compiler/targets/cpu/conv_method.h"

#include "core/ops/conv.h"
#include "core/steps/depthwise.h"
#include "core/steps/winograd.h"

namespace hexport::cpu {
namespace {

using Method = PackedConv::Method;

/// The form of Winograd's method that pays best, if either does.
Method method_for_3x3(const Convolution& conv, const Shape& out) {
  constexpr int64_t kLeastChannels = 16;  // With fewer, the transforms cost more than the products that they save.
  // With fewer squares, fetching more weights does, and the squares that overhang the image count for more.
  constexpr int64_t kLeastSmallSquares = 16, kLeastLargeSquares = 25;
  const auto squares = [&](Winograd form) {
    return out[0] * ceil_div(out[1], form.outputs) * ceil_div(out[2], form.outputs);
  };
  if (!suits_winograd(conv) || std::min(conv.channels(), out[3]) < kLeastChannels) return Method::kPatches;
  if (squares(kLargeWinograd) >= kLeastLargeSquares && std::min(out[1], out[2]) >= 2 * kLargeWinograd.outputs)
    return Method::kWinograd4;
  return squares(kSmallWinograd) >= kLeastSmallSquares && out.rows() >= 3 * kLeastSmallSquares ? Method::kWinograd
                                                                                               : Method::kPatches;
}

/// The fewest groups, each of several neighbours, that still have only one panel each.
int64_t groups_that_fill_panels(int64_t groups, int64_t columns) {
  int64_t joined = std::max<int64_t>(kPanelColumns / (columns / groups), 1);
  while (groups % joined != 0) --joined;
  return groups / joined;
}

/// Weights for `joined` groups at a time, with zeros where a column meets another group's channels.
Tensor block_diagonal(const Tensor& weights, int64_t taps, int64_t groups, int64_t joined) {
  const int64_t columns = weights.shape()[0], depth = weights.shape()[1], channels = depth / taps;
  Tensor result = Tensor::filled({columns, depth * joined}, 0);
  for (int64_t run = 0; run < columns * taps; ++run) {
    const int64_t group = run / taps / (columns / groups);
    std::copy_n(&weights.values()[run * channels], channels,
                &result.writable()[(run * joined + group % joined) * channels]);
  }
  return result;
}

Tensor winograd_terms(Winograd form, const Tensor& weights, int64_t taps) {
  const int64_t columns = weights.shape()[0], channels = weights.shape()[1] / taps;
  Tensor result = Tensor::filled({form.terms() * round_up(columns, kPanelColumns), channels}, 0);
  for (int64_t column = 0; column < columns; ++column) {
    for (int64_t term = 0; term < form.terms(); ++term) {
      float* to = &result.writable()[winograd_row(form, columns, column, term) * channels];
      for (int64_t tap = 0; tap < taps; ++tap) {
        const auto share = static_cast<float>(winograd_share(form, term, tap));
        const float* from = &weights.values()[(column * taps + tap) * channels];
        for (int64_t k = 0; k < channels && share != 0; ++k) to[k] += share * from[k];
      }
    }
  }
  return result;
}

}  // namespace

bool gains_from_int8(Value root) {
  // With fewer channels it is depthwise, or reads pixels, whose errors reach every later layer. Neither is much work,
  // unless a deep kernel passes over each pixel many times, as a 7x7 stem does.
  constexpr int64_t kLeastChannels = 8, kDeepKernel = 128;
  const Shape& weights = root.input(1).shape();
  constexpr int64_t kFewWeights = 512;  // They take less time in f32 than quantizing a pixel does.
  if (weights.count() <= kFewWeights) return false;
  const bool overlaps = root.as<Conv>()->window.strides[0] < weights[1];
  return weights[3] >= kLeastChannels || (weights[3] > 1 && overlaps && weights.count_after(0) >= kDeepKernel);
}

PackedConv choose_method(Value root, bool int8) {
  const Conv op = *root.as<Conv>();
  PackedConv step{root.shape()[3], root.input(1).shape().part(1, 3), op.window, op.groups};
  if (int8) return step;
  const Convolution conv{op.window, step.kernel, op.groups, {root.input(0).type()}};
  step.method = is_depthwise(conv, step.columns) ? Method::kDepthwise : method_for_3x3(conv, root.shape());
  if (step.method == Method::kPatches) step.groups = groups_that_fill_panels(op.groups, step.columns);
  return step;
}

PackedWeights pack_for(const PackedConv& step, const Tensor& weights, int64_t groups) {
  if (step.method == Method::kDepthwise) return pack(weights, 1);
  if (const auto form = winograd_of(step.method)) return pack(winograd_terms(*form, weights, step.kernel.count()), 1);
  if (step.groups == groups) return pack(weights, groups);
  return pack(block_diagonal(weights, step.kernel.count(), groups, groups / step.groups), step.groups);
}

}  // namespace hexport::cpu
