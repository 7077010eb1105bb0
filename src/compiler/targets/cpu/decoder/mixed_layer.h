#pragma once

// A decoder's layers read their input through Mix, and hold their weights in the same basis. With a balance b for each
// input and H for Mix's matrix, x becomes H (b x) and a row of weights H (w / b) / block, which leaves their product.

#include "compiler/ir/interpreter.h"
#include "compiler/quant/covariance.h"
#include "compiler/targets/cpu/decoder/round_panel.h"
#include "compiler/targets/cpu/lower.h"

namespace hexport::cpu {

/// A balance [depth] for weights [columns, depth] that read one input. It evens out the sizes of their inputs' weights.
Tensor balance_of(const std::vector<Tensor>& weights);

/// Quantized rows for such layers to read. A Norm that `x` is becomes part of the same step.
Value mixed_rows(Value x, const Tensor& balance);

/// Weights [columns, depth] of any type, and perhaps a bias, as the operands of a packed step.
class PackedLayer {
 public:
  /// What mixing and rounding go by. In f32 there is neither.
  struct Inputs {
    Tensor balance;
    const Covariance* covariance = nullptr;  ///< Of the mixed input, if it is known.
  };

  /// Only a slice of the weights is ever held in f32. A depth that is not whole int4 groups is held in int8.
  PackedLayer(const Tensor& weights, const Tensor& bias, Precision precision, const Inputs& inputs,
              const Machine& machine);

  /// `rows` are mixed_rows(), or in f32 the input itself.
  Value multiply(Value rows) const;

  /// The rows of the weights that `indices` name, as they were before mixing. Not for int4.
  Value gather(Value indices) const;

 private:
  /// Rounds the mixed weights of the columns from `first`. Their error on the inputs' mean, if known, goes to the bias.
  void fill_panel(int64_t first, Span<const float> rows, const PanelRounder& rounder, Span<const float> mean);

  int64_t columns_, depth_;
  Tensor balance_, panels_, scales_, bias_;
};

}  // namespace hexport::cpu
