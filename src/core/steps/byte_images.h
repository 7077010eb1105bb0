#pragma once

// The steps other than convolutions that make images of bytes (core/kernels/byte_images.h).

#include "core/ops/pool.h"
#include "core/steps/byte_ends.h"
#include "core/steps/step.h"

namespace hexport {

/// For references. NaN gives 0.
uint8_t rounded_to_code(double value);

/// f32 images to bytes: x * gate * scale + shift, rounded and clamped. Its inputs are x, f32 [2, channels] with each
/// channel's scale and then its shift, and perhaps a gate [n, 1, 1, channels].
struct ToBytes {
  static constexpr OpId kId{73};
  static constexpr const char* kName = "ToBytes";

  ByteEnds ends;

  void fields(auto& visit) { ends.fields(visit); }
  Result<Type> infer(Inputs in) const;
  void reference(Inputs in, MutableView out) const;
  static size_t scratch(const ToBytes& op, Inputs in, int workers);
  static void run(const ToBytes& op, Inputs in, MutableView out, const Workspace& workspace);
};

/// The largest code in each window. Padding counts for nothing.
struct BytePool {
  static constexpr OpId kId{74};
  static constexpr const char* kName = "BytePool";

  Dims kernel{1, 1};
  Window window;

  void fields(auto& visit) { visit("kernel", kernel), window.fields(visit); }
  Result<Type> infer(Inputs in) const;
  void reference(Inputs in, MutableView out) const;
  static void run(const BytePool& op, Inputs in, MutableView out, const Workspace& workspace);
};

}  // namespace hexport
