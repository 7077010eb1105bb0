#pragma once

#include "core/steps/packed.h"

namespace hexport {

/// A PackedLinear of quantized rows whose int8 panels are held as int4 ones (core/kernels/layout.h), u8 [panels,
/// groups, kInt4GroupBytes]. It gives the same bits. Its residual and its output are f32.
struct Int4Linear {
  static constexpr OpId kId{70};
  static constexpr const char* kName = "Int4Linear";

  int64_t columns = 1;
  Activation activation;

  void fields(auto& visit) { visit("columns", columns), activation.fields(visit); }
  Result<Type> infer(Inputs in) const;
  void reference(Inputs in, MutableView out) const;
  static size_t scratch(const Int4Linear& op, Inputs in, int workers);
  static void run(const Int4Linear& op, Inputs in, MutableView out, const Workspace& workspace);
};

}  // namespace hexport
