#include "compiler/targets/cpu/bytes/byte_step.h"

#include "compiler/ir/build.h"
#include "compiler/ir/layer.h"
#include "core/ops/conv.h"
#include "support/common/collect.h"

namespace hexport::cpu {
namespace {

using namespace byte_input;

constexpr int64_t kNearBytes = 16 << 10;  // Half a first-level cache.
constexpr int64_t kFarBytes = 256 << 10;  // Half a second-level one.

int64_t depthwise_pixels(const ByteConv& op, int64_t width, Memory memory) {
  const int64_t pixel_bytes = op.columns * round_up(op.kernel[0], kWordBytes) * op.window.strides[1];
  const int64_t runs =
      memory == Memory::kCaches ? std::clamp<int64_t>(kNearBytes / pixel_bytes / kDepthwiseRun, 2, 64) : 1;
  return std::min(runs * kDepthwiseRun, width);
}

/// Small weights stay in the first-level cache beside the patches. Large ones must be worth fetching.
int64_t patch_pixels(const Shape& weights, Memory memory) {
  constexpr int64_t kFirmwareBytes = 2 << 10;
  const int64_t depth = padded_depth(weights.count_after(0));
  if (memory == Memory::kMicrocontroller) return std::clamp<int64_t>(kFirmwareBytes / depth, 1, 2 * kBlockRows);
  const int64_t blocks = weights.count() <= kNearBytes ? std::clamp<int64_t>(kNearBytes / depth / kBlockRows, 4, 32)
                                                       : std::clamp<int64_t>(kFarBytes / 2 / depth / kBlockRows, 5, 18);
  return blocks * kBlockRows;
}

/// Whether clamping to the codes does all that the activation would.
bool clamps_already(const Fusion& fusion, const ChannelCodes& codes) {
  constexpr float kRoundoff = 1.00001f;
  const Activation& clip = fusion.activation;
  return clip.function == Activation::Function::kClip && clip.low == 0 && !fusion.residual_is_last &&
         std::ranges::all_of(codes, [&](ChannelCode code) {
           return code.zero == 0 && code.scale * UINT8_MAX <= clip.high * kRoundoff;
         });
}

/// Works the meanings of the result's and the residual's codes into the formula that Finish describes.
Tensor factors_for(const ByteConv& op, const ByteWeights& weights, const ChannelCodes& result,
                   const ChannelCodes& residual) {
  const bool activates = op.activation.function != Activation::Function::kNone;
  Tensor factors({DType::kF32, {kFactorCount, op.columns}});
  for (int64_t column = 0; column < op.columns; ++column) {
    auto [scale, shift, total] = weights.columns[column];
    double gain = 1 / double{result[column].scale}, offset = result[column].zero;
    double added = residual.empty() ? 0 : residual[column].scale;
    const double added_zero = residual.empty() ? 0 : residual[column].zero * added;
    if (activates && op.residual_is_last) {
      offset -= added_zero * gain;
    } else {
      shift -= added_zero;
    }
    if (!activates || op.residual_is_last) added *= gain;
    if (!activates) scale *= gain, shift = shift * gain + offset;
    const double row[kFactorCount] = {scale, shift, gain, offset, added, static_cast<double>(total)};
    for (int factor = 0; factor < kFactorCount; ++factor)
      factors.writable()[factor * op.columns + column] = static_cast<float>(row[factor]);
  }
  return factors;
}

}  // namespace

ByteStep byte_step_for(const Graph& graph, const Fusion& fusion, const ByteWeights& weights, const CodeBook& codes,
                       DType result, Memory memory) {
  const Node& node = graph[fusion.conv];
  const Conv conv = *node.op.as<Conv>();
  const Shape& kernel = graph[node.inputs[1]].type.shape;
  const bool depthwise = is_depthwise(graph, node);
  const ChannelCodes own = result == DType::kU8 ? codes.of(fusion.end()) : ChannelCodes(kernel[0]);
  ByteConv op{.method = depthwise ? ByteConv::Method::kDepthwise : ByteConv::Method::kPatches,
              .columns = kernel[0],
              .kernel = kernel.part(1, 3),
              .window = conv.window,
              .groups = conv.groups,
              .activation = result == DType::kU8 && clamps_already(fusion, own) ? Activation() : fusion.activation,
              .residual_is_last = fusion.residual_is_last,
              .dtype = result,
              .ends = result == DType::kU8 ? codes.ends_of(fusion.end()) : ByteEnds()};
  op.pixels_at_once = depthwise ? depthwise_pixels(op, node.type.shape[2], memory) : patch_pixels(kernel, memory);

  ByteStep step{op,
                factors_for(op, weights, own, fusion.residual == kNoNode ? ChannelCodes() : codes.of(fusion.residual))};
  if (op.is_padded()) {
    const auto zeros =
        collect(codes.of(node.inputs[0]), [](ChannelCode code) { return static_cast<uint8_t>(code.zero); });
    step.padding = Tensor::of({std::ssize(zeros)}, zeros);
  }
  return step;
}

Value absorb_first_conv(Value root, Memory memory) {
  constexpr int64_t kLeastWidth = 24;  // The first one's weights are read again for each row.
  std::optional<ByteConv> op = root.as<ByteConv>();
  if (!op || op->method != ByteConv::Method::kDepthwise) return {};
  const Value middle = root.input(kImages);
  const std::optional<ByteConv> first = middle.as<ByteConv>();
  if (!first || !first->is_pointwise() || middle.uses() != 1 || middle.input(kAdded) ||
      middle.input(kImages).shape()[3] % kInt8DepthMultiple != 0)
    return {};
  const Shape& size = middle.shape();
  const bool is_large = memory == Memory::kCaches ? size.count_after(0) >= kFarBytes / 2 && size[2] >= kLeastWidth
                                                  : size.count_after(0) >= kNearBytes;
  if (!is_large || 4 * op->reach(0) > size[1] || op->reach(0) * size.count_after(1) > 16 * kFarBytes) return {};
  op->first_activation = first->activation;
  return add_op(*op, {middle.input(kImages), root.input(kWeights), root.input(kFactors), root.input(kPadding),
                      root.input(kAdded), middle.input(kWeights), middle.input(kFactors)});
}

}  // namespace hexport::cpu
