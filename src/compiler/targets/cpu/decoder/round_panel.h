#pragma once

#include "core/kernels/kernels.h"
#include "support/common/tensor.h"

namespace hexport::cpu {

/// Rounds the weights of one panel to int8 or int4 codes within kMaxGroupTotal, by GPTQ as in compiler/quant/gptq.cpp.
/// Each int4 group is rounded with several multipliers, and keeps the one that does the layer's output least harm.
class PanelRounder {
 public:
  /// `factor` is covariance_factor() of the inputs. Without it, each weight is rounded for its own sake.
  PanelRounder(int64_t depth, bool int4, const Tensor& factor, const Kernels& kernels);

  /// `lines` is an f32 panel in steps of each column's scale, and is left holding the errors. `panel` starts as zeros.
  /// Each column's codes are added to its total.
  void round(float* lines, std::byte* panel, float* totals) const;

 private:
  class Group;

  /// Where feedback_ has the share between two inputs of one block.
  int64_t place(int64_t input, int64_t other) const { return input * block_depth_ + other % block_depth_; }
  int64_t end_of_block(int64_t input) const { return std::min(depth_, (input / block_depth_ + 1) * block_depth_); }

  /// What the errors of its block's later inputs ask of the group that starts at `first`, as lines.
  void find_owed(int64_t first, const float* errors, float* owed) const;

  int64_t depth_, block_depth_;
  bool int4_;
  const Kernels& kernels_;
  std::vector<float>
      feedback_;              // Symmetric in each block: how much of the later input's error the earlier one takes on.
  std::vector<float> harms_;  // For each input, what a unit of squared error that nothing makes up for costs.
};

}  // namespace hexport::cpu
