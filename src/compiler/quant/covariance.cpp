#include "compiler/quant/covariance.h"

#include <cmath>
#include <numeric>

#include "compiler/ir/tensors.h"
#include "core/base/arithmetic.h"
#include "core/ops/conv.h"
#include "core/ops/indexing.h"
#include "core/ops/product.h"
#include "support/common/failure.h"

namespace hexport {
namespace {

constexpr int64_t kMostCovariances = 8192 * 8192;  // For a layer: 268 MB. A few dozen samples cannot fill more.
constexpr int64_t kMaxRowsPerSample = 640;         // Neighbouring pixels tell little that is new.

/// The rows to use of `count`: all, or the first few, where class and register tokens would be, and an even spread.
std::vector<int64_t> chosen_rows(int64_t count) {
  constexpr int64_t kPrefix = 8;
  std::vector<int64_t> rows(std::min(count, kMaxRowsPerSample));
  for (int64_t i = 0; i < std::ssize(rows); ++i) rows[i] = i < kPrefix ? i : i * count / std::ssize(rows);
  return rows;
}

/// The layer's input vectors as the columns of a matrix [depth, rows].
Tensor columns_of(const Graph& graph, const Node& layer, const Tensor& input) {
  const Shape& kernel = graph[layer.inputs[1]].type.shape;
  const Shape &out = layer.type.shape, &in = input.shape();
  const std::vector<int64_t> rows = chosen_rows(out.rows());
  const int64_t count = std::ssize(rows), channels = in[-1];
  Tensor columns = Tensor::filled({kernel.count_after(0), count}, 0);
  const auto copy = [&](int64_t pixel, int64_t tap, int64_t column) {
    const float* from = &input.values()[pixel * channels];
    float* to = &columns.writable()[tap * channels * count + column];
    for (int64_t c = 0; c < channels; ++c) to[c * count] = from[c];
  };

  const auto conv = layer.op.as<Conv>();
  for (int64_t column = 0; column < count; ++column) {
    const int64_t row = rows[column];
    if (!conv) {
      copy(row, 0, column);
      continue;
    }
    for_each_index(kernel.part(1, 3), [&](const Dims& tap) {
      const int64_t y = conv->window.source(0, row / out[2] % out[1], tap[0]),
                    x = conv->window.source(1, row % out[2], tap[1]);
      if (y < 0 || y >= in[1] || x < 0 || x >= in[2]) return;
      copy((row / (out[1] * out[2]) * in[1] + y) * in[2] + x, tap[0] * kernel[2] + tap[1], column);
    });
  }
  return columns;
}

/// Whole if that fits. Otherwise in as few blocks as fit, but none larger than a few dozen samples of so many rows can
/// fill: a classifier has one row a sample, and would spend its time on adding squares.
int64_t choose_block_depth(int64_t depth, int64_t rows_per_sample) {
  constexpr int64_t kUsualSamples = 64;
  if (depth <= kMostCovariances / depth) return depth;
  const int64_t most = std::clamp<int64_t>(kMostCovariances / depth, 1, kUsualSamples * rows_per_sample);
  return round_up(ceil_div(depth, ceil_div(depth, most)), Covariance::kBlockMultiple);
}

}  // namespace

bool Covariance::applies_to(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  const auto conv = node.op.as<Conv>();
  if (!node.op.is<Linear>() && !(conv && conv->groups == 1)) return false;
  const Node& weights = graph[node.inputs[1]];
  return weights.role == Node::Role::kConstant && !weights.encoding && node.type.count() > 0;
}

void Covariance::add(const Graph& graph, NodeId layer, const Tensor& input, const Machine& machine) {
  Tensor columns = columns_of(graph, graph[layer], input);
  const int64_t depth = columns.shape()[0], count = columns.shape()[1];
  sums_.resize(depth);
  if (rows_ == 0) block_depth_ = choose_block_depth(depth, count);
  for (int64_t i = 0; i < depth; ++i) {
    const Span<float> line = columns.writable().subspan(i * count, count);
    if (rows_ == 0) origin_.push_back(static_cast<float>(std::accumulate(line.begin(), line.end(), 0.0) / count));
    for (float& value : line) sums_[i] += value -= origin_[i];
  }
  for (int64_t first = 0; first < depth; first += block_depth()) {
    const Tensor block = rows_of(columns, first, std::min(block_depth(), depth - first));
    const Tensor products = evaluate(MatMul{true}, {block, block}, machine);
    if (rows_ == 0) {
      products_.push_back(products);
    } else {
      Tensor& total = products_[first / block_depth()];
      std::ranges::transform(total.values(), products.values(), total.writable().begin(), std::plus());
    }
  }
  rows_ += count;
}

std::vector<float> Covariance::mean() const {
  std::vector<float> mean = origin_;
  for (size_t i = 0; i < mean.size(); ++i) mean[i] += static_cast<float>(sums_[i] / rows_);
  return mean;
}

Tensor Covariance::centred(int64_t first) const {
  Tensor covariance = products_[first / block_depth()].clone();
  const Span<const double> sums = Span<const double>(sums_).subspan(first, covariance.shape()[0]);
  float* entry = covariance.writable().data();
  for (const double a : sums) {
    for (const double b : sums) {
      *entry = static_cast<float>((*entry - a * b / rows_) / rows_);
      ++entry;
    }
  }
  return covariance;
}

Tensor with_giants_shrunk(Tensor rows) {
  constexpr float kMostOverMedian = 4;  // Few ordinary tokens reach this.
  const int64_t depth = rows.shape()[-1];
  const auto row_at = [&](size_t row) { return rows.writable().subspan(row * depth, depth); };
  std::vector<float> lengths(rows.shape().rows());
  for (size_t row = 0; row < lengths.size(); ++row) {
    const Span<float> x = row_at(row);
    lengths[row] = std::sqrt(std::transform_reduce(x.begin(), x.end(), x.begin(), 0.0f));
    if (!std::isfinite(lengths[row])) fail("the model gives infinity or NaN\n  check that it is not damaged");
  }
  std::vector<float> sorted = lengths;
  std::ranges::sort(sorted);
  const float limit = kMostOverMedian * sorted[sorted.size() / 2];
  for (size_t row = 0; row < lengths.size(); ++row) {
    if (lengths[row] <= limit) continue;
    for (float& value : row_at(row)) value *= limit / lengths[row];
  }
  return rows;
}

}  // namespace hexport
