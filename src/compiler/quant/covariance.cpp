#include "compiler/quant/covariance.h"

#include <cmath>

#include "compiler/quant/algebra.h"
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

/// The layer's input vectors, as a matrix [rows, depth].
Tensor vectors_of(const Graph& graph, const Node& layer, const Tensor& input) {
  const Shape& kernel = graph[layer.inputs[1]].type.shape;
  const Shape &out = layer.type.shape, &in = input.shape();
  const std::vector<int64_t> rows = chosen_rows(out.rows());
  const int64_t channels = in[-1], depth = kernel.count_after(0);
  Tensor vectors = Tensor::filled({std::ssize(rows), depth}, 0);
  const auto conv = layer.op.as<Conv>();
  for (float* to = vectors.writable().data(); const int64_t row : rows) {
    const auto copy = [&](int64_t pixel, int64_t tap) {
      std::copy_n(&input.values()[pixel * channels], channels, to + tap * channels);
    };
    if (conv) {
      for_each_index(kernel.part(1, 3), [&](const Dims& tap) {
        const int64_t y = conv->window.source(0, row / out[2] % out[1], tap[0]),
                      x = conv->window.source(1, row % out[2], tap[1]);
        if (y < 0 || y >= in[1] || x < 0 || x >= in[2]) return;
        copy((row / (out[1] * out[2]) * in[1] + y) * in[2] + x, tap[0] * kernel[2] + tap[1]);
      });
    } else {
      copy(row, 0);
    }
    to += depth;
  }
  return vectors;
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
  Tensor vectors = vectors_of(graph, graph[layer], input);
  auto x = algebra::writable_transpose_of(vectors);
  const int64_t depth = x.rows(), count = x.cols();
  if (rows_ == 0) {
    sums_.resize(depth), origin_.resize(depth);
    block_depth_ = choose_block_depth(depth, count);
    Eigen::VectorXf::Map(origin_.data(), depth) = x.rowwise().mean();
  }
  for (auto vector : x.colwise()) {
    vector -= Eigen::VectorXf::Map(origin_.data(), depth);
    Eigen::VectorXd::Map(sums_.data(), depth) += vector.cast<double>();
  }
  for (int64_t first = 0; first < depth; first += block_depth_) {
    const int64_t size = std::min(block_depth_, depth - first);
    if (rows_ == 0) products_.push_back(Tensor::filled({size, size}, 0));
    algebra::add_square(algebra::writable_transpose_of(products_[first / block_depth_]), x.middleRows(first, size), 1,
                        machine);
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
  auto square = algebra::writable_transpose_of(covariance);
  square.triangularView<Eigen::StrictlyUpper>() = square.transpose();
  return covariance;
}

Covariance Covariance::in_units_of(const std::vector<float>& units) const {
  Covariance scaled = *this;
  Eigen::VectorXf factors(depth());
  for (int64_t i = 0; i < depth(); ++i) {
    factors[i] = 1 / units[i % units.size()];
    scaled.origin_[i] *= factors[i];
    scaled.sums_[i] *= factors[i];
  }
  for (int64_t first = 0; Tensor & block : scaled.products_) {
    block = block.clone();
    auto square = algebra::writable_transpose_of(block);
    const auto own = factors.segment(first, square.rows()).asDiagonal();
    square = own * square * own;
    first += block_depth_;
  }
  return scaled;
}

std::vector<float> shrinking_factors(const Tensor& rows) {
  constexpr float kMostOverMedian = 4;  // Few ordinary tokens reach this.
  std::vector<float> lengths;
  const auto vectors = algebra::transpose_of(rows);
  for (Eigen::Index row = 0; row < vectors.cols(); ++row) lengths.push_back(vectors.col(row).norm());
  if (!are_finite(lengths)) fail("the model gives infinity or NaN\n  check that it is not damaged");
  std::vector<float> sorted = lengths;
  std::ranges::sort(sorted);
  const float limit = kMostOverMedian * sorted[sorted.size() / 2];
  for (float& length : lengths) length = length <= limit ? 1 : limit / length;
  return lengths;
}

Tensor with_rows_scaled(Tensor rows, const std::vector<float>& factors) {
  algebra::writable_transpose_of(rows) *= Eigen::VectorXf::Map(factors.data(), std::ssize(factors)).asDiagonal();
  return rows;
}

}  // namespace hexport
