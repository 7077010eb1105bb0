#include "fetch/etag.h"

#include <fmt/format.h>
#include <openssl/evp.h>
#include <openssl/sha.h>

#include <memory>

#include "fetch/sha256.h"
#include "support/failure.h"

namespace hexport {
namespace {

constexpr size_t kSha1Digits = size_t{2} * SHA_DIGEST_LENGTH;

std::string sha1_of(std::string_view prefix, ByteSpan content) {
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

/// Git hashes a header and then the content. A mirror may state the hash of the content alone.
bool has_sha1(ByteSpan content, std::string_view hash) {
  return sha1_of(fmt::format("blob {}{}", content.size(), '\0'), content) == hash || sha1_of("", content) == hash;
}

}  // namespace

std::optional<std::string_view> mismatched_hash(ByteSpan content, std::string_view etag) {
  if (etag.size() == kSha256Digits && sha256_of(content) != etag) return "SHA-256";
  if (etag.size() == kSha1Digits && !has_sha1(content, etag)) return "SHA-1";
  return std::nullopt;
}

}  // namespace hexport
