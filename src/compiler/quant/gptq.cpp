// With the covariance H = L L', the output's error is |e L|^2 for weight errors e. Its k-th term holds only e[k] and
// later errors, so rounding from the last input to the first can aim each weight at cancelling its term. That is GPTQ's
// result, from one Cholesky factorization and no inverse.

#include "compiler/quant/gptq.h"

#include <numeric>

#include "compiler/ir/layer.h"
#include "compiler/quant/algebra.h"
#include "support/common/cancel.h"

namespace hexport {
namespace {

using Eigen::ArrayXf;
using Eigen::Index;
using Eigen::MatrixXf;

/// The inputs that vary least come first, and so are rounded last, when nothing can make up for their errors.
std::vector<Index> order_by_variance(const Eigen::Map<const MatrixXf>& covariance) {
  std::vector<Index> order(covariance.rows());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](Index k) { return covariance(k, k); });
  return order;
}

/// L, in that order.
MatrixXf factor_of(const Eigen::Map<const MatrixXf>& covariance, const std::vector<Index>& order, int64_t rows,
                   const Machine& machine = {}) {
  // The fewer rows there were for each input, the less their covariance is to be trusted.
  const float share = 0.01f + 0.25f * static_cast<float>(order.size()) / static_cast<float>(rows);
  const Index middle = order_by_variance(covariance)[order.size() / 2];
  MatrixXf factor = covariance(order, order);
  factor.diagonal().array() += share * covariance(middle, middle) + 1e-4f * factor.diagonal().array() + 1e-20f;
  if (!algebra::factor(factor, machine)) factor.setIdentity();
  factor.triangularView<Eigen::StrictlyUpper>().setZero();
  return factor;
}

/// Rounds some of a layer's channels, which are no concern of the others', a block of the covariance at a time.
class BandRounder {
 public:
  BandRounder(const WeightGrid& grid, Index first, Index count, Index depth)
      : grid_(grid), first_(first), scales_(ArrayXf::Map(&grid.encoding.scales[first], count)) {
    if (grid.encoding.block != 0) {
      const Index blocks = depth / grid.encoding.block;
      multipliers_ = Eigen::ArrayXXf::Map(&grid.multipliers[first * blocks], blocks, count).transpose();
    }
    if (grid.groups.empty()) return;
    above_ = below_ = Eigen::ArrayXXf::Constant(count, std::ranges::max(grid.groups) + 1, grid.group_limit);
  }

  /// The inputs of one block of the covariance, and what each owes to those before it.
  struct Block {
    std::vector<Index> order;
    MatrixXf feedback;
    Eigen::VectorXf mean;  ///< In that order.
  };

  void round(const Block& block, const Tensor& weights, const Machine& machine, RoundedLayer& layer) {
    const Index depth = std::ssize(block.order), count = scales_.size();
    Work work{block, machine, MatrixXf(count, depth), MatrixXf::Zero(count, depth)};
    const auto by_input = algebra::transpose_of(weights.reshaped({weights.shape()[0], weights.shape().count_after(0)}));
    for (Index channel = 0; channel < count; ++channel)
      work.steps.row(channel) = by_input.col(first_ + channel)(block.order).transpose() / scales_[channel];
    round_inputs(work, 0, depth);

    int8_t* codes = &layer.codes.writable<int8_t>()[first_ * by_input.rows()];
    for (Index channel = 0; channel < count; ++channel, codes += by_input.rows()) {
      for (Index k = 0; k < depth; ++k) codes[block.order[k]] = static_cast<int8_t>(work.owed(channel, k));
    }
    ArrayXf::Map(&layer.bias.writable()[first_], count) += scales_ * (work.steps * block.mean).array();
  }

 private:
  /// In steps of each channel's scale, with a column for each input. Once that is rounded, its weights become its
  /// errors, and what it was owed becomes its codes.
  struct Work {
    const Block& block;
    const Machine& machine;
    MatrixXf steps, owed;
  };

  /// The later half goes first, and hands on its errors in one large product.
  void round_inputs(Work& work, Index first, Index end) {
    constexpr Index kFew = 8;
    const MatrixXf& feedback = work.block.feedback;
    if (const Index middle = (first + end) / 2; end - first > kFew) {
      round_inputs(work, middle, end);
      algebra::add_product(work.owed.middleCols(first, middle - first), work.steps.middleCols(middle, end - middle),
                           feedback.block(middle, first, end - middle, middle - first), work.machine);
      return round_inputs(work, first, middle);
    }
    for (Index k = end - 1; k >= first; --k) {
      work.owed.col(k) = nearest(work.steps.col(k) + work.owed.col(k), work.block.order[k]);
      work.steps.col(k) -= work.owed.col(k);
      for (Index j = first; j < k; ++j) work.owed.col(j) += feedback(k, j) * work.steps.col(k);
    }
  }

  /// The codes for one input, within the grid's limits.
  ArrayXf nearest(const ArrayXf& targets, Index input) {
    const auto most = static_cast<float>(grid_.limit), least = grid_.encoding.four_bits ? -most - 1 : -most;
    if (grid_.encoding.block != 0) {
      const auto multipliers = multipliers_.col(input / grid_.encoding.block);
      return (targets / multipliers).max(least).min(most).rint() * multipliers;
    }
    ArrayXf codes = targets.max(least).min(most).rint();
    if (grid_.groups.empty()) return codes;
    auto above = above_.col(grid_.groups[input]), below = below_.col(grid_.groups[input]);
    codes = codes.min(above).max(-below);
    above -= codes.max(0);
    below += codes.min(0);
    return codes;
  }

  const WeightGrid& grid_;
  Index first_;
  ArrayXf scales_;
  Eigen::ArrayXXf multipliers_;
  Eigen::ArrayXXf above_, below_;  // What each group has left to spend.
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
                                 const Covariance& inputs, const Machine& machine) {
  constexpr Index kBand = 192;  // Channels. Their weights then stay in a cache, and the products are still wide.
  const Index channels = weights.shape()[0];
  std::vector<BandRounder> bands;
  for (Index first = 0; first < channels; first += kBand)
    bands.emplace_back(grid, first, std::min(kBand, channels - first), inputs.depth());

  RoundedLayer layer{Tensor({DType::kI8, weights.shape()}), grid.encoding, bias.clone()};
  const std::vector<float> mean = inputs.mean();
  double left = 0, whole = 0;
  for (Index start = 0; start < inputs.depth(); start += inputs.block_depth()) {
    const Tensor centred = inputs.centred(start);
    BandRounder::Block block{order_by_variance(algebra::transpose_of(centred))};
    block.feedback = factor_of(algebra::transpose_of(centred), block.order, inputs.rows(), machine);
    left += block.feedback.diagonal().squaredNorm();
    whole += block.feedback.squaredNorm();
    block.feedback *= block.feedback.diagonal().cwiseInverse().eval().asDiagonal();
    for (Index& input : block.order) input += start;
    block.mean = Eigen::VectorXf::Map(mean.data(), inputs.depth())(block.order);
    whole += block.mean.squaredNorm();
    run_all(machine.parallel, bands.size(),
            [&](size_t band) { bands[band].round(block, weights, {machine.kernels}, layer); });
  }
  layer.error_share = static_cast<float>(left / whole);
  return layer;
}

RoundedLayer round_layer(const Graph& graph, NodeId layer, const WeightGrid& grid, const Statistics& statistics) {
  const Tensor weights = graph[graph[layer].inputs[1]].tensor(), bias = bias_of(graph, layer);
  const std::shared_ptr<Covariance>& covariance = statistics[layer].covariance;
  if (!covariance || grid.encoding.dtype != DType::kI8) return round_to_nearest(weights, bias, grid);
  return round_by_covariance(weights, bias, grid, *covariance);
}

}  // namespace hexport
