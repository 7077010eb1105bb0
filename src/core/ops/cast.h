#pragma once

#include "core/ops/op.h"

namespace hexport {

/// Changes the element type, as `convert` does.
struct Cast {
  static constexpr OpId kId{16};
  static constexpr const char* kName = "Cast";
  static constexpr int kTraits = kLight;

  DType dtype = DType::kF32;

  void fields(auto& visit) { visit("dtype", dtype); }
  Result<Type> infer(Inputs in) const;
  void reference(Inputs in, MutableView out) const;
};

/// f32 to codes of 8 or 16 bits: round(x / scale) + zero_point, with ties to even, saturated.
struct Quantize {
  static constexpr OpId kId{17};
  static constexpr const char* kName = "Quantize";

  DType dtype = DType::kU8;
  float scale = 1;
  int64_t zero_point = 0;

  void fields(auto& visit) { visit("dtype", dtype), visit("scale", scale), visit("zero_point", zero_point); }
  Result<Type> infer(Inputs in) const;
  void reference(Inputs in, MutableView out) const;
};

/// Codes of 8 or 16 bits to f32: (code - zero_point) * scale.
struct Dequantize {
  static constexpr OpId kId{18};
  static constexpr const char* kName = "Dequantize";

  float scale = 1;
  int64_t zero_point = 0;

  void fields(auto& visit) { visit("scale", scale), visit("zero_point", zero_point); }
  Result<Type> infer(Inputs in) const;
  void reference(Inputs in, MutableView out) const;
};

}  // namespace hexport
