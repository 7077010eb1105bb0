#include "compiler/quant/regression.h"

#include "compiler/quant/algebra.h"
#include "core/ops/product.h"

namespace hexport {

void Regression::add(const Tensor& inputs, const Tensor& targets, const Machine& machine) {
  const auto y = algebra::transpose_of(targets);
  if (sums_.empty()) products_ = Tensor::filled({inputs.shape()[-1], y.rows()}, 0), sums_.resize(y.rows());
  algebra::add_product(algebra::writable_transpose_of(products_), y, algebra::transpose_of(inputs).transpose(),
                       machine);
  Eigen::VectorXf::Map(sums_.data(), y.rows()) += y.rowwise().sum();
}

FloatLayer Regression::solve(const Covariance& inputs, const Machine& machine) && {
  const std::vector<float> mean = inputs.mean();
  const auto rows = static_cast<float>(inputs.rows());
  auto weights = algebra::writable_transpose_of(products_);
  const auto mean_input = Eigen::VectorXf::Map(mean.data(), weights.cols());
  const Eigen::VectorXf mean_target = Eigen::VectorXf::Map(sums_.data(), weights.rows()) / rows;
  weights /= rows;
  weights.noalias() -= mean_target * mean_input.transpose();

  // Most of a target is noise. The fewer rows there are for each input, the more of that a free fit would learn.
  const float ridge = 0.1f + 1.5f * static_cast<float>(inputs.depth()) / rows;
  for (int64_t start = 0; start < inputs.depth(); start += inputs.block_depth()) {
    Tensor centred = inputs.centred(start);
    auto covariance = algebra::writable_transpose_of(centred);
    auto block = weights.middleCols(start, covariance.cols());
    // The mean's share keeps inputs that hardly vary from being scaled up without limit.
    const float size =
        covariance.diagonal().mean() + 1e-4f * mean_input.squaredNorm() / static_cast<float>(mean.size());
    covariance.diagonal().array() += ridge * size;
    algebra::factor(covariance, machine) ? algebra::divide(block, covariance, machine) : void(block.setZero());
  }

  FloatLayer layer{Tensor({DType::kF32, {weights.rows(), weights.cols()}}), Tensor({DType::kF32, {weights.rows()}})};
  algebra::writable_transpose_of(layer.weights) = weights.transpose();
  algebra::writable_transpose_of(layer.bias) = mean_target - weights * mean_input;
  return layer;
}

FloatLayer after_drift(const FloatLayer& layer, const FloatLayer& drift, const Machine& machine) {
  Tensor weights = layer.weights.clone();
  algebra::add_product(algebra::writable_transpose_of(weights), algebra::transpose_of(drift.weights),
                       algebra::transpose_of(layer.weights), machine);
  return {weights, evaluate(Linear{}, {drift.bias, layer.weights, layer.bias}, machine)};
}

}  // namespace hexport
