// It is laid out as an NPU wants it: the points are rows, the channels stay last, and heads are cut and joined.

#include "models/import/checkpoint/deformable_attention.h"

#include "core/ops/normalize.h"
#include "core/ops/reduce.h"
#include "core/ops/sample.h"
#include "support/common/failure.h"

namespace hexport {
namespace {

/// [batch, height, width, heads * depth] to [batch * heads, height, width, depth].
Value heads_as_images(Value image, int64_t heads) {
  const int64_t depth = image.shape()[3] / heads;
  std::vector<Value> parts;
  for (int64_t at = 0; at < image.shape()[0] * heads; ++at)
    parts.push_back(slice(slice(image, 0, at / heads, 1), 3, at % heads * depth, depth));
  return concat(parts, 0);
}

Value heads_side_by_side(Value images, int64_t heads) {
  std::vector<Value> photos;
  for (int64_t first = 0; first < images.shape()[0]; first += heads) {
    std::vector<Value> parts;
    for (int64_t head = 0; head < heads; ++head) parts.push_back(slice(images, 0, first + head, 1));
    photos.push_back(concat(parts, 3));
  }
  return concat(photos, 0);
}

/// Two of a box's numbers, from the `first`, scaled and shifted, once for each of so many points.
Value for_each_point(Value boxes, int first, int64_t points, float factor, float shift) {
  Tensor picks = Tensor::filled({2 * points, 4}, 0);
  for (int64_t row = 0; row < 2 * points; ++row) picks.writable()[4 * row + first + row % 2] = factor;
  return linear(boxes, boxes.graph().add_constant(picks),
                boxes.graph().add_constant(Tensor::filled({2 * points}, shift)));
}

}  // namespace

Value attend_deformably(Network& network, const std::string& layer, const DeformableSettings& settings, Value queries,
                        Value boxes, Value tokens) {
  const Value values = network.linear(tokens, layer + ".value_proj");
  const Value offsets = network.linear(queries, layer + ".sampling_offsets");
  const Value scores = network.linear(queries, layer + ".attention_weights");
  const int64_t batch = queries.shape()[0], count = queries.shape()[1], heads = settings.heads;
  const int64_t all_points = scores.shape()[2] / heads, points = all_points / std::ssize(settings.levels);
  if (points == 0 || points * std::ssize(settings.levels) * heads != scores.shape()[2] ||
      values.shape()[2] % heads != 0)
    fail("{}: the weights of {} do not fit its heads and levels", network.config().source(), layer);

  network.graph().set_scope(layer);
  const Value places =
      for_each_point(boxes, 0, heads * all_points, 2, -1) +
      offsets * for_each_point(boxes, 2, heads * all_points, 2 * settings.reach / static_cast<float>(points), 0);
  const Value grid =
      reshape(transpose(reshape(places, {batch, count, -1, 2}), {0, 2, 1, 3}), {batch * heads, all_points, count, 2});
  std::vector<Value> samples;
  for (int64_t first = 0; const Shape& level : settings.levels) {
    const Value image = reshape(slice(values, 1, first, level[1] * level[2]), level.with(3, -1));
    samples.push_back(
        add_op(GridSample{}, {heads_as_images(image, heads), slice(grid, 1, std::ssize(samples) * points, points)}));
    first += level[1] * level[2];
  }
  const Value shares = transpose(add_op(Softmax{}, {reshape(scores, {batch, count, heads, all_points})}), {0, 2, 3, 1});
  const Value sums = add_op(Reduce{Reduce::Function::kSum, 1, 1},
                            {concat(samples, 1) * reshape(shares, {batch * heads, all_points, count, 1})});
  return network.linear(reshape(heads_side_by_side(sums, heads), {batch, count, -1}), layer + ".output_proj");
}

}  // namespace hexport
