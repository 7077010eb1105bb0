#pragma once

#include "core/ops/op.h"

namespace hexport {

/// Reduces the neighbouring axes `first` to `last` of an f32, i32, i64 or bool tensor, and keeps them with extent 1.
struct Reduce {
  static constexpr OpId kId{26};
  static constexpr const char* kName = "Reduce";
  static constexpr int kTraits = kLight;

  enum class Function : uint8_t { kSum, kMean, kProduct, kMin, kMax, kCount };
  Function function = Function::kSum;
  int64_t first = 0;
  int64_t last = 0;

  void fields(auto& visit) { visit("function", function), visit("first", first), visit("last", last); }
  Result<Type> infer(Inputs in) const;
  void reference(Inputs in, MutableView out) const;
};

const char* name_of(Reduce::Function function);

}  // namespace hexport
