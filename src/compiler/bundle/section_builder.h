#pragma once

#include <unordered_map>
#include <vector>

#include "support/platform/file.h"

namespace hexport {

/// A section of a bundle, as the blobs that it will be written from. Each is aligned, and none is stored twice.
class SectionBuilder {
 public:
  explicit SectionBuilder(bool host_only = false) : host_only_(host_only) {}

  /// Returns the blob's offset in the section.
  uint64_t add(const Bytes& blob);

  bool host_only() const { return host_only_; }
  uint64_t size() const { return size_; }
  uint64_t checksum() const;

  /// Writes the section, and zeros up to the next aligned offset.
  void write_to(OutputFile& file) const;

 private:
  struct Blob {
    Bytes bytes;
    uint64_t offset;
  };

  template <class Take>
  void for_each_piece(const Take& take) const;

  bool host_only_;
  std::vector<Blob> blobs_;
  std::unordered_multimap<uint64_t, size_t> by_checksum_;
  uint64_t size_ = 0;
};

}  // namespace hexport
