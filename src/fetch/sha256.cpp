#include "fetch/sha256.h"

#include <fmt/format.h>
#include <openssl/sha.h>

#include "support/failure.h"

namespace hexport {

std::string sha256_of(ByteSpan bytes) {
  unsigned char digest[SHA256_DIGEST_LENGTH];
  if (SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), digest) == nullptr) {
    fail("OpenSSL cannot compute a SHA-256");
  }
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

}  // namespace hexport
