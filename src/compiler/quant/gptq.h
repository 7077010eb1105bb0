#pragma once

#include "compiler/quant/statistics.h"
#include "compiler/quant/weights.h"

namespace hexport {

/// [depth, block depth], for rounding that takes the inputs in their own order. Each block's rows start with a square
/// U, such that U' U is its damped covariance. Only the upper triangle of that means anything.
Tensor covariance_factor(const Covariance& inputs);

/// Rounds one input's weights at a time, and lets the inputs still to come make up for the error as far as they are
/// correlated with it (GPTQ). Then moves the mean error into the bias. The codes are i8.
RoundedLayer round_by_covariance(const Tensor& weights, const Tensor& bias, const WeightGrid& grid,
                                 const Covariance& inputs, const Machine& machine = {});

/// So, if the grid is of 8 bits or fewer and the statistics have the layer's covariance; otherwise to nearest.
RoundedLayer round_layer(const Graph& graph, NodeId layer, const WeightGrid& grid, const Statistics& statistics);

}  // namespace hexport
