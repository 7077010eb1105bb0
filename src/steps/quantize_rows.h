#pragma once

#include "kernels/layout.h"
#include "steps/step.h"

namespace hexport {

/// f32 [..., depth] to quantized rows (kernels/layout.h), each with the range of its own values, as u8 [..., bytes].
struct QuantizeRows {
  static constexpr OpId kId{64};
  static constexpr const char* kName = "QuantizeRows";

  void fields(auto& /*visit*/) {}
  Result<Type> infer(Inputs in) const;
  void reference(Inputs in, MutableView out) const;
  static void run(const QuantizeRows& op, Inputs in, MutableView out, const Workspace& workspace);
};

/// For references: the scale that QuantizeRows gives a row, and the code that it gives a value.
RowScale scale_of_row(int64_t depth, FunctionRef<float(int64_t)> value_at);
uint8_t code_of(float value, RowScale range);

}  // namespace hexport
