#include "core/executor/container.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace hexport {

uint64_t checksum(ByteSpan bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

uint64_t Header::checksum_of(ByteSpan metadata) const {
  return XXH3_64bits_withSeed(metadata.data(), metadata.size(), version - 1);
}

}  // namespace hexport
