#pragma once

#include "core/kernels/layout.h"
#include "core/steps/step.h"

namespace hexport {

/// f32 [..., depth] to quantized rows (core/kernels/layout.h), each with the range of its own values, as u8 [...,
/// bytes].
struct QuantizeRows {
  static constexpr OpId kId{64};
  static constexpr const char* kName = "QuantizeRows";

  void fields(auto& /*visit*/) {}
  Result<Type> infer(Inputs in) const;
  void reference(Inputs in, MutableView out) const;
  static void run(const QuantizeRows& op, Inputs in, MutableView out, const Workspace& workspace);
};

Type quantized_rows_for(const Shape& shape);

/// Quantizes the rows that `make(row, values)` writes, while they are in cache. The other gives its scratch.
void quantize_as_made(int64_t depth, FunctionRef<void(int64_t, float*)> make, MutableView out,
                      const Workspace& workspace);
size_t scratch_to_quantize(int64_t depth, int workers);

// For references: what QuantizeRows does, a value at a time.

RowScale scale_of_row(int64_t depth, FunctionRef<float(int64_t)> value_at);
uint8_t code_of(float value, RowScale range);
double value_of(uint8_t code, RowScale range);
void write_quantized_row(int64_t depth, FunctionRef<float(int64_t)> value_at, std::byte* row);

/// From rows of f32, or quantized rows.
double element_of(const View& rows, int64_t row, int64_t column);

}  // namespace hexport
