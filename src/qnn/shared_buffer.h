#pragma once

#include <optional>

#include "qnn/board.h"

namespace hexport::qnn {

/// Memory for one tensor that the NPU has mapped for good. FastRPC maps or copies a plain buffer at every call.
class SharedBuffer {
 public:
  /// None where there is no such memory, or no more of it. The tensor and the context must outlive it.
  static std::optional<SharedBuffer> create(const Library& library, const Context& context, const abi::Tensor& tensor,
                                            size_t bytes);

  std::byte* data() const { return static_cast<std::byte*>(memory_.get()); }
  abi::Handle handle() const { return registration_->get(); }

 private:
  Owned memory_;
  Held registration_;
};

}  // namespace hexport::qnn
