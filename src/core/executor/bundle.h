#pragma once

#include "core/base/view.h"
#include "core/executor/bundle_generated.h"

namespace hexport {

/// A bundle in memory that the caller owns, and keeps unchanged for as long as this or any executor of it lives.
class Bundle {
 public:
  Bundle() = default;

  /// Checks the structure, and the checksums of all that a run can read. What the programs mean is checked by the
  /// executor, which knows the ops. `bytes` are aligned to kAlignment.
  static Result<Bundle> open(ByteSpan bytes);

  static bool has_magic(ByteSpan bytes);

  const stored::Bundle& metadata() const { return *metadata_; }
  const stored::Bundle* operator->() const { return metadata_; }

  /// A section that is not host-only.
  Result<ByteSpan> section(uint32_t index) const;

  /// Any section. Its checksum is computed on each call.
  Result<ByteSpan> host_section(uint32_t index) const;

 private:
  const stored::Bundle* metadata_ = nullptr;
  ByteSpan sections_;
};

/// The type that a node declares, if a tensor can have it.
Result<Type> type_of(const stored::Node& node);
Result<Type> type_of(uint8_t dtype, Span<const int64_t> shape);

template <class T>
Span<const T> span_of(const flatbuffers::Vector<T>* vector) {
  return vector == nullptr ? Span<const T>() : Span<const T>(vector->data(), vector->size());
}

}  // namespace hexport
