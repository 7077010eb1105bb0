#pragma once

#include "core/ops/attention.h"
#include "core/steps/step.h"

namespace hexport {

/// Attention without a mask or a past, whose two products are int8. It quantizes its f32 operands as it runs.
///
/// Errors that all queries share would add up from layer to layer, and those are kept out of the integers: a head's
/// mean query, key and value, and the few keys that draw the most weight. Its reference is exact attention, from
/// which it differs by about 1%. One value that is not finite makes its whole head NaN.
struct Int8Attention {
  static constexpr OpId kId{67};
  static constexpr const char* kName = "Int8Attention";

  Attention exact;

  void fields(auto& visit) { exact.fields(visit); }
  Result<Type> infer(Inputs in) const;
  void reference(Inputs in, MutableView out) const { exact.reference(in, out); }
  static size_t scratch(const Int8Attention& op, Inputs in, int workers);
  static void run(const Int8Attention& op, Inputs in, MutableView out, const Workspace& workspace);
};

}  // namespace hexport
