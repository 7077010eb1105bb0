#include "models/fetch/etag.h"

#include <fmt/format.h>

#include "models/fetch/digests.h"

namespace hexport {
namespace {

/// Git hashes a header and then the content. A mirror may state the hash of the content alone.
bool has_sha1(ByteSpan content, std::string_view hash) {
  return sha1_of(content, fmt::format("blob {}{}", content.size(), '\0')) == hash || sha1_of(content) == hash;
}

}  // namespace

std::optional<std::string_view> mismatched_hash(ByteSpan content, std::string_view etag) {
  if (etag.size() == kSha256Digits && sha256_of(content) != etag) return "SHA-256";
  if (etag.size() == kSha1Digits && !has_sha1(content, etag)) return "SHA-1";
  return std::nullopt;
}

}  // namespace hexport
