#pragma once

#include "core/steps/packed.h"

namespace hexport {

/// A PackedLinear of pixels and then a depthwise PackedConv, as in an inverted residual block. It gives their bits, but
/// the wide image between them is only ever in memory a few rows at a time.
///
/// Its inputs are the first's up to its bias, and then the second's panels and bias.
struct WidenedDepthwise {
  static constexpr OpId kId{75};
  static constexpr const char* kName = "WidenedDepthwise";

  PackedLinear first;
  PackedConv second;

  void fields(auto& visit) { first.fields(visit), second.fields(visit); }
  Result<Type> infer(Inputs in) const;
  static size_t scratch(const WidenedDepthwise& op, Inputs in, int workers);
  static void run(const WidenedDepthwise& op, Inputs in, MutableView out, const Workspace& workspace);
};

}  // namespace hexport
