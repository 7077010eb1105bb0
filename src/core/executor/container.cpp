#include "core/executor/container.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace hexport {

uint64_t checksum(ByteSpan bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

}  // namespace hexport
