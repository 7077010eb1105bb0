#pragma once

// A bundle is one little-endian file: a Header, the metadata (bundle.fbs) padded to kAlignment, and the sections.

#include <bit>
#include <cstdint>

#include "core/base/arena.h"

namespace hexport {

static_assert(std::endian::native == std::endian::little);

inline constexpr uint32_t kFormatVersion = 2;

struct Header {
  static constexpr uint64_t kMagic = 0x0054524F50584548;  // "HEXPORT\0"

  uint64_t magic = kMagic;
  uint32_t version = kFormatVersion;
  uint32_t metadata_size = 0;
  uint64_t file_size = 0;
  uint64_t metadata_checksum = 0;
  std::byte reserved[32] = {};

  /// Its seed is the version less one, so that a damaged version does not pass for an older one.
  uint64_t checksum_of(ByteSpan metadata) const;
};
static_assert(sizeof(Header) == kAlignment);

/// XXH3, 64 bits.
uint64_t checksum(ByteSpan bytes);

}  // namespace hexport
