#pragma once

#include "core/ops/op.h"

namespace hexport {

/// Work that is done outside the core: a graph on the NPU, or a custom op. Whoever runs the bundle supplies it, so
/// there is no `reference`. All of its results lie in one row of bytes, and a Part picks out each.
struct Call {
  static constexpr OpId kId{19};
  static constexpr const char* kName = "Call";

  int64_t callee = 0;  ///< An index into the bundle's callees.
  int64_t bytes = 0;
  bool packaged = false;  ///< A custom op that is to be a node of the NPU's graph, from a QNN op package.

  void fields(auto& visit) { visit("callee", callee), visit("bytes", bytes), visit("packaged", packaged); }
  Result<Type> infer(Inputs in) const;
};

/// A tensor that lies at an aligned offset in a row of bytes.
struct Part {
  static constexpr OpId kId{20};
  static constexpr const char* kName = "Part";

  int64_t offset = 0;
  Type type;

  void fields(auto& visit) { visit("offset", offset), visit("dtype", type.dtype), visit("shape", type.shape); }
  Result<Type> infer(Inputs in) const;
  void reference(Inputs in, MutableView out) const;
};

}  // namespace hexport
