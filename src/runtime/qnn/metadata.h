#pragma once

#include "runtime/qnn/library.h"
#include "runtime/qnn/spec.h"

namespace hexport::qnn {

/// A context binary's description of itself. All that it points to lives as long as it does.
class Metadata {
 public:
  Metadata(const Library& library, const Bytes& binary);

  ContextInfo describe() const;

  /// In the order that `describe` gives.
  Span<const abi::GraphInfo> graphs() const;

 private:
  Owned handle_;
  const abi::BinaryInfo* info_ = nullptr;
};

}  // namespace hexport::qnn
