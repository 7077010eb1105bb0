#pragma once

#include "core/ops/op.h"

namespace hexport {

/// Normalizes the last axis, then applies an optional gain and bias. Without `center` this is RMSNorm.
struct Norm {
  static constexpr OpId kId{10};
  static constexpr const char* kName = "Norm";
  static constexpr int kTraits = kLight;

  float epsilon = 1e-5f;
  bool center = true;

  void fields(auto& visit) { visit("epsilon", epsilon), visit("center", center); }
  Result<Type> infer(Inputs in) const;
  void reference(Inputs in, MutableView out) const;
};

/// Normalizes each image of x [n, height, width, channels] in groups of neighbouring channels, then applies an optional
/// gain and bias for each channel.
struct GroupNorm {
  static constexpr OpId kId{36};
  static constexpr const char* kName = "GroupNorm";
  static constexpr int kTraits = kLight;

  int64_t groups = 1;
  float epsilon = 1e-5f;

  void fields(auto& visit) { visit("groups", groups), visit("epsilon", epsilon); }
  Result<Type> infer(Inputs in) const;
  void reference(Inputs in, MutableView out) const;
};

/// The softmax of scale * x along the last axis. The scale is positive.
struct Softmax {
  static constexpr OpId kId{11};
  static constexpr const char* kName = "Softmax";
  static constexpr int kTraits = kLight;

  float scale = 1;

  void fields(auto& visit) { visit("scale", scale); }
  Result<Type> infer(Inputs in) const;
  void reference(Inputs in, MutableView out) const;
};

}  // namespace hexport
