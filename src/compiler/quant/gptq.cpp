// With the covariance H = L L', the output's error is |e L|^2 for weight errors e. Its k-th term holds only e[k] and
// later errors, so rounding from the last input to the first can aim each weight at cancelling its term. That is GPTQ's
// result, from one Cholesky factorization and no inverse.

#include "compiler/quant/gptq.h"

#include <Eigen/Cholesky>

#include <numeric>

#include "compiler/ir/layer.h"
#include "support/common/cancel.h"

namespace hexport {
namespace {

using Eigen::ArrayXf;
using Eigen::Index;
using Eigen::MatrixXf;

constexpr Index kBatch = 32;  // Inputs rounded between two large products.

/// The inputs that vary least come first, and so are rounded last, when nothing can make up for their errors.
std::vector<Index> order_by_variance(const Eigen::Map<const MatrixXf>& covariance) {
  std::vector<Index> order(covariance.rows());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](Index k) { return covariance(k, k); });
  return order;
}

/// L, in that order. Only the lower triangle means anything.
MatrixXf factor_of(const Eigen::Map<const MatrixXf>& covariance, const std::vector<Index>& order, int64_t rows) {
  // The fewer rows there were for each input, the less their covariance is to be trusted.
  const float share = 0.01f + 0.25f * static_cast<float>(order.size()) / static_cast<float>(rows);
  const Index middle = order_by_variance(covariance)[order.size() / 2];
  MatrixXf factor = covariance(order, order);
  factor.diagonal().array() += share * covariance(middle, middle) + 1e-4f * factor.diagonal().array() + 1e-20f;
  if (Eigen::LLT<Eigen::Ref<MatrixXf>>(factor).info() != Eigen::Success || !factor.allFinite()) factor.setIdentity();
  return factor;
}

/// Rounds the weights of one input for all channels, within the grid's limits.
class CodeLimiter {
 public:
  CodeLimiter(const WeightGrid& grid, Index channels) : grid_(grid) {
    if (grid.encoding.block != 0) {
      const Index blocks = std::ssize(grid.multipliers) / channels;
      multipliers_ = Eigen::Map<const Eigen::ArrayXXf>(grid.multipliers.data(), blocks, channels).transpose();
    }
    if (grid.groups.empty()) return;
    above_ = below_ = Eigen::ArrayXXf::Constant(channels, std::ranges::max(grid.groups) + 1, grid.group_limit);
  }

  ArrayXf round(const ArrayXf& targets, Index input) {
    const auto limit = static_cast<float>(grid_.limit);
    if (grid_.encoding.block != 0) {
      const auto multipliers = multipliers_.col(input / grid_.encoding.block);
      return (targets / multipliers).max(-limit - 1).min(limit).rint() * multipliers;
    }
    ArrayXf codes = targets.max(-limit).min(limit).rint();
    if (grid_.groups.empty()) return codes;
    auto above = above_.col(grid_.groups[input]), below = below_.col(grid_.groups[input]);
    codes = codes.min(above).max(-below);
    above -= codes.max(0);
    below += codes.min(0);
    return codes;
  }

 private:
  const WeightGrid& grid_;
  Eigen::ArrayXXf multipliers_;
  Eigen::ArrayXXf above_, below_;  // What each group has left to spend.
};

/// Rounds a layer's weights, a block of its covariance at a time.
class LayerRounder {
 public:
  LayerRounder(const Tensor& weights, const Tensor& bias, const WeightGrid& grid, const Covariance& inputs)
      : inputs_(inputs),
        grid_(grid),
        mean_(inputs.mean()),
        by_input_(weights.values().data(), inputs.depth(), weights.shape()[0]),
        limiter_(grid, weights.shape()[0]),
        codes_({DType::kF32, weights.shape()}),
        bias_(bias.clone()) {}

  RoundedLayer run() && {
    for (Index start = 0; start < inputs_.depth(); start += inputs_.block_depth()) round_block(start);
    return {codes_.to(grid_.encoding.dtype), grid_.encoding, bias_};
  }

 private:
  void round_block(Index start) {
    const Tensor centred = inputs_.centred(start);
    const Index channels = by_input_.cols(), depth = centred.shape()[0];
    const Eigen::Map<const MatrixXf> covariance(centred.values().data(), depth, depth);
    std::vector<Index> order = order_by_variance(covariance);
    MatrixXf feedback = factor_of(covariance, order, inputs_.rows());
    feedback = feedback * feedback.diagonal().cwiseInverse().eval().asDiagonal();
    for (Index& input : order) input += start;

    // In steps of each channel's scale, a column for each input. A column holds weights until it is rounded, then
    // errors.
    const Eigen::Map<const ArrayXf> scales(grid_.encoding.scales.data(), channels);
    MatrixXf steps = scales.inverse().matrix().asDiagonal() * by_input_(order, Eigen::all).transpose();
    Eigen::Map<MatrixXf> codes_by_input(codes_.writable().data(), by_input_.rows(), channels);
    for (Index end = depth; end > 0; end -= kBatch) {
      stop_if_cancelled();
      const Index first = std::max<Index>(end - kBatch, 0);
      MatrixXf owed = steps.rightCols(depth - end) * feedback.block(end, first, depth - end, end - first);
      for (Index k = end - 1; k >= first; --k) {
        const ArrayXf rounded = limiter_.round(steps.col(k) + owed.col(k - first), order[k]);
        codes_by_input.row(order[k]) = rounded.matrix().transpose();
        steps.col(k) -= rounded.matrix();
        for (Index j = first; j < k; ++j) owed.col(j - first) += feedback(k, j) * steps.col(k);
      }
    }

    Eigen::Map<ArrayXf> offsets(bias_.writable().data(), channels);
    for (Index k = 0; k < depth; ++k) offsets += mean_[order[k]] * scales * steps.col(k).array();
  }

  const Covariance& inputs_;
  const WeightGrid& grid_;
  std::vector<float> mean_;
  Eigen::Map<const MatrixXf> by_input_;
  CodeLimiter limiter_;
  Tensor codes_, bias_;
};

}  // namespace

Tensor covariance_factor(const Covariance& inputs) {
  Tensor factors = Tensor::filled({inputs.depth(), inputs.block_depth()}, 0);
  Eigen::Map<MatrixXf> by_input(factors.writable().data(), inputs.block_depth(), inputs.depth());
  for (Index start = 0; start < inputs.depth(); start += inputs.block_depth()) {
    const Tensor centred = inputs.centred(start);
    const Index depth = centred.shape()[0];
    std::vector<Index> order(depth);
    std::iota(order.begin(), order.end(), 0);
    by_input.block(0, start, depth, depth) = factor_of({centred.values().data(), depth, depth}, order, inputs.rows());
  }
  return factors;
}

RoundedLayer round_by_covariance(const Tensor& weights, const Tensor& bias, const WeightGrid& grid,
                                 const Covariance& inputs) {
  return LayerRounder(weights, bias, grid, inputs).run();
}

RoundedLayer round_layer(const Graph& graph, NodeId layer, const WeightGrid& grid, const Statistics& statistics) {
  const Tensor weights = graph[graph[layer].inputs[1]].tensor(), bias = bias_of(graph, layer);
  const std::shared_ptr<Covariance>& covariance = statistics[layer].covariance;
  if (!covariance || grid.encoding.dtype != DType::kI8) return round_to_nearest(weights, bias, grid);
  return round_by_covariance(weights, bias, grid, *covariance);
}

}  // namespace hexport
