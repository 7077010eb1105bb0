#include "compiler/targets/cpu/decoder/mixed_layer.h"

#include <cmath>
#include <numeric>

#include "compiler/ir/build.h"
#include "compiler/ir/tensors.h"
#include "compiler/quant/gptq.h"
#include "compiler/targets/cpu/round_weights.h"
#include "core/ops/normalize.h"
#include "core/steps/int4_linear.h"
#include "core/steps/mix.h"
#include "core/steps/packed_gather.h"
#include "support/common/cancel.h"
#include "support/common/failure.h"

namespace hexport::cpu {
namespace {

/// Calls `visit(first, rows)` on the rows of a matrix, in f32, some whole panels at a time.
template <class Visit>
void for_each_slice(const Tensor& matrix, const Visit& visit) {
  constexpr int64_t kRows = 64 * kPanelColumns;  // Tasks for many workers, in a few megabytes.
  const int64_t rows = matrix.shape()[0];
  for (int64_t first = 0; first < rows; first += kRows)
    visit(first, rows_of(matrix, first, std::min(kRows, rows - first)).to(DType::kF32));
}

Type type_of_panels(Precision precision, int64_t columns, int64_t depth) {
  if (precision == Precision::kInt4 && depth % kInt4GroupDepth == 0)
    return {DType::kU8, {ceil_div(columns, kPanelColumns), depth / kInt4GroupDepth, kInt4GroupBytes}};
  return packed_type(precision == Precision::kF32 ? DType::kF32 : DType::kI8, columns, depth, 1);
}

}  // namespace

Tensor balance_of(const std::vector<Tensor>& weights) {
  constexpr double kFloor = 0.01;  // Of the mean square, so that an unused input is not divided by zero.
  const int64_t depth = weights.front().shape()[1];
  std::vector<double> squares(depth);
  for (const Tensor& matrix : weights) {
    for_each_slice(matrix, [&](int64_t, const Tensor& rows) {
      for (const float* row = rows.values().data(); row != rows.values().data() + rows.count(); row += depth) {
        for (int64_t k = 0; k < depth; ++k) squares[k] += double{row[k]} * row[k];
      }
    });
  }
  const double mean = std::accumulate(squares.begin(), squares.end(), 0.0) / depth;
  if (!std::isfinite(mean))
    fail("some weights are infinite or NaN, which integers cannot hold\n  check that the model is not damaged");
  Tensor balance = Tensor::filled({depth}, 1);
  for (int64_t k = 0; k < depth && mean > 0; ++k)
    balance.writable()[k] = static_cast<float>(std::sqrt(squares[k] / mean + kFloor));
  return balance;
}

Value mixed_rows(Value x, const Tensor& balance) {
  const std::optional<Norm> norm = x.as<Norm>();
  if (!norm || norm->center || !x.input(1).is_constant() || x.input(2))
    return add_op(Mix{.quantizes = true}, {x, x.graph().add_constant(balance)});
  const Tensor gain = evaluate(Binary{Binary::Function::kMultiply}, {x.input(1).tensor(), balance});
  return add_op(Mix{true, norm->epsilon, true}, {x.input(0), x.graph().add_constant(gain)});
}

PackedLayer::PackedLayer(const Tensor& weights, const Tensor& bias, Precision precision, const Inputs& inputs,
                         const Machine& machine)
    : columns_(weights.shape()[0]),
      depth_(weights.shape()[1]),
      balance_(inputs.balance),
      panels_(zeros(type_of_panels(precision, columns_, depth_))),
      bias_(bias.present() ? bias.to(DType::kF32).clone() : Tensor()) {
  if (precision == Precision::kF32) {
    for_each_slice(weights, [&](int64_t first, const Tensor& rows) {
      machine.kernels->pack({rows.values().data(), rows.shape()[0], depth_, depth_, 1},
                            &panels_.writable()[first * depth_]);
    });
    return;
  }

  const Covariance* seen = inputs.covariance;
  const PanelRounder rounder(depth_, panels_.dtype() == DType::kU8,
                             seen != nullptr ? covariance_factor(*seen) : Tensor(), *machine.kernels);
  const std::vector<float> mean = seen != nullptr ? seen->mean() : std::vector<float>();
  scales_ = Tensor({DType::kF32, {2, columns_}});
  if (seen != nullptr && !bias_.present()) bias_ = Tensor::filled({columns_}, 0);
  Tensor inverse = balance_.clone();
  for (float& factor : inverse.writable()) factor = 1 / (factor * static_cast<float>(mixed_block(depth_)));
  for_each_slice(weights, [&](int64_t first, const Tensor& rows) {
    const Tensor mixed = evaluate(Mix{}, {rows, inverse}, machine);
    const int64_t count = rows.shape()[0];
    stop_if_cancelled();
    machine.parallel->run(ceil_div(count, kPanelColumns), [&](int64_t panel, int) {
      const int64_t row = panel * kPanelColumns;
      fill_panel(first + row, mixed.values().subspan(row * depth_, std::min(kPanelColumns, count - row) * depth_),
                 rounder, mean);
    });
  });
}

void PackedLayer::fill_panel(int64_t first, Span<const float> rows, const PanelRounder& rounder,
                             Span<const float> mean) {
  const int64_t count = std::ssize(rows) / depth_;
  float* const scales = &scales_.writable()[first];
  std::vector<float> lines(depth_ * kPanelColumns);
  for (int64_t column = 0; column < count; ++column) {
    const Span<const float> row = rows.subspan(column * depth_, depth_);
    scales[column] = bounded_scale(row);
    for (int64_t k = 0; k < depth_; ++k) lines[k * kPanelColumns + column] = row[k] / scales[column];
  }
  float totals[kPanelColumns] = {}, shifts[kPanelColumns] = {};
  rounder.round(lines.data(), panels_.mutable_view().data + first / kPanelColumns * panels_.shape().count_after(0),
                totals);
  std::copy_n(totals, count, scales + columns_);
  if (mean.empty()) return;
  for (int64_t k = 0; k < depth_; ++k) {
    for (int64_t column = 0; column < kPanelColumns; ++column)
      shifts[column] += mean[k] * lines[k * kPanelColumns + column];
  }
  for (int64_t column = 0; column < count; ++column)
    bias_.writable()[first + column] += shifts[column] * scales[column];
}

Value PackedLayer::multiply(Value rows) const {
  const auto constant = [&](const Tensor& tensor) {
    return tensor.present() ? rows.graph().add_constant(tensor) : Value();
  };
  const std::vector<Value> inputs = {rows, constant(panels_), constant(scales_), constant(bias_)};
  return panels_.dtype() == DType::kU8 ? add_op(Int4Linear{columns_}, inputs) : add_op(PackedLinear{columns_}, inputs);
}

Value PackedLayer::gather(Value indices) const {
  Graph& graph = indices.graph();
  const Value panels = graph.add_constant(panels_);
  if (!scales_.present()) return add_op(PackedGather{columns_, depth_}, {indices, panels});
  const Value mixed = add_op(PackedGather{columns_, depth_}, {indices, panels, graph.add_constant(scales_)});
  const Value balanced = add_op(Mix{}, {mixed, graph.add_constant(Tensor::filled({depth_}, 1))});
  return balanced * graph.add_constant(balance_);
}

}  // namespace hexport::cpu
