#pragma once

#include "core/ops/normalize.h"
#include "core/steps/step.h"

namespace hexport {

struct FastNorm {
  static void run(const Norm& op, Inputs in, MutableView out, const Workspace& workspace);
};

struct FastGroupNorm {
  static size_t scratch(const GroupNorm& op, Inputs in, int workers);
  static void run(const GroupNorm& op, Inputs in, MutableView out, const Workspace& workspace);
};

/// A Norm that gives what QuantizeRows would make of its result.
struct QuantizedNorm {
  static constexpr OpId kId{68};
  static constexpr const char* kName = "QuantizedNorm";

  Norm norm;

  void fields(auto& visit) { norm.fields(visit); }
  Result<Type> infer(Inputs in) const;
  static size_t scratch(const QuantizedNorm& op, Inputs in, int workers);
  static void run(const QuantizedNorm& op, Inputs in, MutableView out, const Workspace& workspace);
  void reference(Inputs in, MutableView out) const;
};

struct FastSoftmax {
  static void run(const Softmax& op, Inputs in, MutableView out, const Workspace& workspace);
};

}  // namespace hexport
