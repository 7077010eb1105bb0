#pragma once

#include "core/steps/step.h"

namespace hexport {

/// Spreads the outliers of f32 rows over their neighbours, so that a row's range suits all of it. Each row is
/// multiplied by a gain [depth], after an RMSNorm if it `normalizes`; then each run of mixed_block(depth) values is
/// multiplied by Sylvester's Hadamard matrix of ones and minus ones. That matrix squared is the block's length.
struct Mix {
  static constexpr OpId kId{69};
  static constexpr const char* kName = "Mix";

  bool normalizes = false;
  float epsilon = 0;
  bool quantizes = false;  ///< Whether the output is what QuantizeRows would make of the result.

  void fields(auto& visit) {
    visit("normalizes", normalizes), visit("epsilon", epsilon), visit("quantizes", quantizes);
  }
  Result<Type> infer(Inputs in) const;
  void reference(Inputs in, MutableView out) const;
  static size_t scratch(const Mix& op, Inputs in, int workers);
  static void run(const Mix& op, Inputs in, MutableView out, const Workspace& workspace);
};

/// The largest power of two that divides the depth.
constexpr int64_t mixed_block(int64_t depth) { return depth & -depth; }

}  // namespace hexport
