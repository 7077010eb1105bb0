#include "compiler/targets/cpu/bytes/byte_weights.h"

#include <cmath>

#include "compiler/ir/layer.h"
#include "compiler/ir/tensors.h"
#include "compiler/quant/gptq.h"
#include "compiler/targets/cpu/pack.h"
#include "core/ops/conv.h"
#include "core/steps/byte_conv.h"
#include "support/common/collect.h"

namespace hexport::cpu {
namespace {

/// Weights [columns, depth], and which channel of the image each one meets.
struct WeightMatrix {
  Tensor values;
  int64_t channels, group_columns;

  int64_t channel_of(int64_t column, int64_t k) const { return column / group_columns * channels + k % channels; }

  template <class Visit>
  void for_each(const Visit& visit) const {
    for (int64_t column = 0, at = 0; column < values.shape()[0]; ++column) {
      for (int64_t k = 0; k < values.shape()[1]; ++k) visit(at++, column, channel_of(column, k));
    }
  }
};

Tensor in_depthwise_order(const Tensor& weights) {
  const Dims kernel = weights.shape().part(1, 3);
  const int64_t depth = depthwise_depth(kernel), taps = kernel.count();
  Tensor ordered = zeros({DType::kF32, {weights.shape()[0], depth}});
  for (int64_t at = 0; at < weights.count(); ++at) {
    const int64_t place = depthwise_place(kernel, at % taps / kernel[1], at % kernel[1]);
    ordered.writable()[at / taps * depth + place] = weights.values()[at];
  }
  return ordered;
}

/// To the nearest codes for which `are_bounded_in_pairs` holds.
Int8Weights round_in_pairs(const Tensor& weights) {
  const int64_t columns = weights.shape()[0], depth = weights.shape()[1];
  Int8Weights rounded{Tensor({DType::kI8, weights.shape()}), Tensor({DType::kF32, {columns}})};
  for (int64_t column = 0; column < columns; ++column) {
    const float* row = &weights.values()[column * depth];
    int8_t* codes = &rounded.codes.writable<int8_t>()[column * depth];
    float most = std::numeric_limits<float>::min() * INT8_MAX;
    for (int64_t k = 0; k < depth; ++k) most = std::max({most, std::abs(row[k]), std::abs(row[k] + row[k ^ 1])});
    // Two roundings add at most one to a pair's total, which leaves it within kMaxGroupTotal.
    const float scale = rounded.scales.writable()[column] = most / INT8_MAX;
    for (int64_t k = 0; k < depth; ++k) codes[k] = static_cast<int8_t>(std::lround(row[k] / scale));
  }
  return rounded;
}

}  // namespace

ByteWeights round_for_bytes(const Graph& graph, NodeId conv, const CodeBook& codes, const Covariance* covariance,
                            const Machine& machine) {
  const Node& node = graph[conv];
  const Tensor weights = graph[node.inputs[1]].tensor();
  const int64_t columns = weights.shape()[0], groups = node.op.as<Conv>()->groups;
  const bool depthwise = is_depthwise(graph, node);
  const ChannelCodes input = codes.of(node.inputs[0]);

  WeightMatrix matrix{
      depthwise ? in_depthwise_order(weights) : weights.clone().reshaped({columns, weights.shape().count_after(0)}),
      weights.shape()[3], columns / groups};
  const Span<float> scaled = matrix.values.writable();
  matrix.for_each([&](int64_t at, int64_t, int64_t channel) { scaled[at] *= input[channel].scale; });

  Tensor bias = bias_of(graph, conv).clone();
  Int8Weights rounded;
  if (covariance != nullptr) {
    const RoundedLayer layer =
        round_by_covariance(matrix.values, bias, bounded_grid(matrix.values),
                            covariance->in_units_of(collect(input, &ChannelCode::scale)), machine);
    rounded = {layer.codes, Tensor::of({columns}, layer.encoding.scales)};
    bias = layer.bias;
  } else {
    rounded = depthwise ? round_in_pairs(matrix.values) : round_weights(matrix.values);
  }

  ByteWeights result{pack(rounded, depthwise ? 1 : groups).panels};
  for (int64_t column = 0; column < columns; ++column)
    result.columns.push_back({rounded.scales.values()[column], bias.values()[column], 0});
  const Span<const int8_t> weight_codes = rounded.codes.values<int8_t>();
  const std::vector<ChannelSeen>& seen = codes.seen(node.inputs[0]);
  matrix.for_each([&](int64_t at, int64_t column, int64_t channel) {
    ByteWeights::Column& own = result.columns[column];
    const double weight = weight_codes[at] * own.scale;
    own.total += weight_codes[at];
    own.shift -= weight * input[channel].zero;
    if (covariance == nullptr) own.shift += (scaled[at] - weight) * seen[channel].mean / input[channel].scale;
  });
  return result;
}

}  // namespace hexport::cpu
