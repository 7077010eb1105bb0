#include "support/platform/own_files.h"

#include <sys/stat.h>
#include <sys/xattr.h>

#include "support/common/failure.h"

namespace hexport {
namespace {

constexpr const char* kSignatureAttribute = "user.hexport";

std::string signature_for(const Path& path) {
  struct stat status = {};
  ::stat(path.c_str(), &status);
  return fmt::format("{} {}.{:09}", status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

}  // namespace

bool has_content(const Path& path) {
  std::error_code ignored;
  return is_regular_file(path, ignored) && file_size(path, ignored) != 0;
}

void refuse_to_replace(const Path& path, std::string_view kind, const std::function<bool(const Bytes&)>& is_own) {
  if (!has_content(path) || is_own(map_file(path))) return;
  fail("{} would be overwritten, and is not {}\n  choose another name, or move that file away", path.string(), kind);
}

void sign_file(const Path& path) {
  const std::string signature = signature_for(path);
  ::setxattr(path.c_str(), kSignatureAttribute, signature.data(), signature.size(), 0);
}

Signed signature_on(const Path& path) {
  char found[64];  // Three numbers.
  const ssize_t size = ::getxattr(path.c_str(), kSignatureAttribute, found, sizeof found);
  if (size < 0) return errno == ENOTSUP ? Signed::kCannotBe : Signed::kNo;
  return std::string_view(found, size) == signature_for(path) ? Signed::kYes : Signed::kNo;
}

}  // namespace hexport
