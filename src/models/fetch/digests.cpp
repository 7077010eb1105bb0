#include "models/fetch/digests.h"

#include <fmt/format.h>
#include <openssl/evp.h>
#include <openssl/sha.h>

#include <memory>

#include "support/common/failure.h"

namespace hexport {

std::string sha256_of(ByteSpan bytes) {
  unsigned char digest[SHA256_DIGEST_LENGTH];
  if (SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), digest) == nullptr) {
    fail("OpenSSL cannot compute a SHA-256");
  }
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

std::string sha1_of(ByteSpan content, std::string_view prefix) {
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> state(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  unsigned char digest[SHA_DIGEST_LENGTH];
  if (!state || EVP_DigestInit(state.get(), EVP_sha1()) != 1 ||
      EVP_DigestUpdate(state.get(), prefix.data(), prefix.size()) != 1 ||
      EVP_DigestUpdate(state.get(), content.data(), content.size()) != 1 ||
      EVP_DigestFinal(state.get(), digest, nullptr) != 1) {
    fail("OpenSSL cannot compute a SHA-1");
  }
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

}  // namespace hexport
