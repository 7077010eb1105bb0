#pragma once

#include <memory>
#include <string_view>

#include "core/base/span.h"

namespace hexport {

/// Memory aligned to kAlignment and not initialized.
std::shared_ptr<std::byte> allocate_aligned(size_t size);

/// The same, of zeros. The system provides a page of it only when that is first written.
std::shared_ptr<std::byte> allocate_zeroed(size_t size);

/// Immutable bytes that keep their owner alive, be that an allocation or a mapped file. Copies share them.
class Bytes {
 public:
  Bytes() = default;
  Bytes(std::shared_ptr<const void> owner, ByteSpan span) : owner_(std::move(owner)), span_(span) {}

  /// An aligned copy.
  static Bytes copy_of(ByteSpan span);

  const std::byte* data() const { return span_.data(); }
  size_t size() const { return span_.size(); }
  ByteSpan span() const { return span_; }
  std::string_view text() const { return {reinterpret_cast<const char*>(data()), size()}; }

  /// A part of these bytes, which the caller has checked to be one.
  Bytes part(size_t offset, size_t size) const { return {owner_, span_.subspan(offset, size)}; }

 private:
  std::shared_ptr<const void> owner_;
  ByteSpan span_;
};

inline ByteSpan bytes_of(std::string_view text) { return std::as_bytes(std::span(text)); }

}  // namespace hexport
