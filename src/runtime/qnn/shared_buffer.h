#pragma once

#include <optional>

#include "runtime/qnn/board.h"

namespace hexport::qnn {

/// Memory that the NPU can map for good. FastRPC maps or copies a plain buffer at every call.
class SharedBuffer {
 public:
  /// Whether this machine has FastRPC's allocator.
  static bool is_available();

  /// None where there is no such memory, or no more of it.
  static std::optional<SharedBuffer> allocate(size_t bytes);

  std::byte* data() const { return static_cast<std::byte*>(memory_.get()); }

  /// Has the NPU map it as this tensor, in place of any other: the library takes a buffer only once. It stays unmapped
  /// if the library refuses. The tensor and the context must outlive this. Returns `is_bound`.
  bool bind(const Library& library, const Context& context, const abi::Tensor& tensor);

  /// A recovery of the link, in any thread, may lose the mapping. The handle is then null.
  bool is_bound() const { return *is_bound_; }
  abi::Handle handle() const { return registration_->get(); }

 private:
  Owned memory_;
  const abi::Tensor* tensor_ = nullptr;
  std::shared_ptr<std::atomic<bool>> is_bound_ = std::make_shared<std::atomic<bool>>(false);
  Held registration_;
};

}  // namespace hexport::qnn
