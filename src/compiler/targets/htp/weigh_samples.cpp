// Deformable attention samples each head's image at a few points for each query, and sums those by weights. PyTorch has
// the points on the last axis, where they fill an eighth of the NPU's vectors, and moves the heads by transposing. Here
// the points are rows, the channels stay last, and the heads are cut and joined, which is nearly free.

#include <numeric>

#include "compiler/ir/build.h"
#include "compiler/ir/interpreter.h"
#include "compiler/passes/operands.h"
#include "compiler/targets/htp/legalize.h"
#include "core/ops/indexing.h"
#include "core/ops/layout.h"
#include "core/ops/reduce.h"
#include "core/ops/sample.h"
#include "support/common/collect.h"

namespace hexport::htp {
namespace {

constexpr Dims kMiddleSwapped{0, 2, 1, 3};

Value before_rearranging(Value x) {
  while (x.op().has(kRearranges)) x = x.input(0);
  return x;
}

/// For each element of x, its place in the source, of which x is a rearrangement.
Tensor places_in(Value source, Value x) {
  if (x != source) return evaluate(x.op(), collect(x.inputs(), [&](Value input) { return places_in(source, input); }));
  Tensor places({DType::kI32, x.shape()});
  std::iota(places.writable<int32_t>().begin(), places.writable<int32_t>().end(), 0);
  return places;
}

/// Exporters spell these rearrangements in many ways, so they are known by what they do: the element at each index
/// of x comes from `first + index . strides`. Returns that first place.
std::optional<int64_t> first_place(Value source, Value x, const Dims& strides) {
  const Tensor places = places_in(source, x);
  const int32_t* next = places.values<int32_t>().data();
  const int64_t first = *next;
  bool follows = true;
  for_each_index(x.shape(), [&](const Dims& at) { follows = follows && *next++ == first + offset_of(at, strides); });
  return follows ? std::optional(first) : std::nullopt;
}

/// x [heads, height, width, depth] by cutting, if it is some of the tokens [1, n, heads * depth].
Value images_of_heads(Value x) {
  const Value tokens = before_rearranging(x);
  const auto [heads, height, width, depth] = std::tuple(x.shape()[0], x.shape()[1], x.shape()[2], x.shape()[3]);
  const int64_t channels = heads * depth;
  if (tokens.rank() == 0 || tokens.shape()[-1] != channels) return x;
  const std::optional<int64_t> first = first_place(tokens, x, {depth, width * channels, channels, 1});
  if (!first || *first % channels != 0) return x;
  const Value level =
      slice(reshape(tokens, {1, tokens.shape().rows(), channels}), 1, *first / channels, height * width);
  const Value image = reshape(level, {1, height, width, channels});
  std::vector<Value> parts;
  parts.reserve(heads);
  for (int64_t head = 0; head < heads; ++head) parts.push_back(slice(image, 3, head * depth, depth));
  return concat(parts, 0);
}

/// A grid [heads, queries, points, 2] with its points as rows. All levels' are turned at once, if they are parts of
/// one tensor [queries, heads, all points, 2].
Value points_as_rows(Value grid, int64_t all_points) {
  const Value all = before_rearranging(grid);
  const int64_t heads = grid.shape()[0], queries = grid.shape()[1], row = heads * all_points * 2;
  if (all.shape().count() != queries * row) return transpose(grid, kMiddleSwapped);
  const std::optional<int64_t> first = first_place(all, grid, {all_points * 2, row, 2, 1});
  if (!first || *first % 2 != 0 || *first / 2 + grid.shape()[2] > all_points) return transpose(grid, kMiddleSwapped);
  const Value turned = transpose(reshape(all, {1, queries, heads * all_points, 2}), kMiddleSwapped);
  return slice(reshape(turned, {heads, all_points, queries, 2}), 1, *first / 2, grid.shape()[2]);
}

/// The GridSamples [heads, queries, points, depth] whose points are joined in x. None if x is anything else.
std::vector<Value> samples_in(Value x) {
  const Value joined = before_reshape(x);
  const auto concat = joined.as<Concat>();
  if (concat && joined.shape().count_before(concat->axis) != x.shape().count_before(2)) return {};
  std::vector<Value> samples = collect(concat ? joined.inputs() : std::vector{joined}, before_reshape);
  const auto fits = [&](Value each) {
    return each.is<GridSample>() && each.shape().with(2, 0) == x.shape().with(2, 0);
  };
  return std::ranges::all_of(samples, fits) ? samples : std::vector<Value>();
}

}  // namespace

Value weigh_samples(Value root) {
  const Value product = root.input(0);
  if (root.op() != Op(Reduce{Reduce::Function::kSum, 3, 3}) || !is(product, Binary::Function::kMultiply)) return {};
  const Value turned = product.input(0), weights = product.input(1);
  if (turned.op() != Op(Transpose{{0, 3, 1, 2}}) || weights.shape() != turned.shape().with(1, 1) ||
      root.type().count() == 0)
    return {};
  std::vector<Value> samples = samples_in(turned.input(0));
  if (samples.empty()) return {};

  const auto [heads, depth, queries, points] =
      std::tuple(turned.shape()[0], turned.shape()[1], turned.shape()[2], turned.shape()[3]);
  for (Value& level : samples)
    level = add_op(level.op(), {images_of_heads(level.input(0)), points_as_rows(level.input(1), points)});
  const Value by_query = before_rearranging(weights);
  const bool is_by_query = by_query.shape().count() == weights.shape().count() &&
                           first_place(by_query, weights, {points, 0, heads * points, 1});
  const Value shares = is_by_query ? transpose(reshape(by_query, {1, queries, heads, points}), {0, 2, 3, 1})
                                   : transpose(weights, {0, 1, 3, 2});
  const Value sums =
      add_op(Reduce{Reduce::Function::kSum, 1, 1}, {concat(samples, 1) * reshape(shares, {heads, points, queries, 1})});
  std::vector<Value> parts;
  parts.reserve(heads);
  for (int64_t head = 0; head < heads; ++head) parts.push_back(slice(sums, 0, head, 1));
  return reshape(transpose(reshape(concat(parts, 3), {1, queries, heads * depth}), {0, 2, 1}), root.shape());
}

}  // namespace hexport::htp
