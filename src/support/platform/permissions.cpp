#include "support/platform/permissions.h"

#include <sys/stat.h>
#include <sys/xattr.h>

namespace hexport {
namespace {

/// With an access list, the mode's bits for the group are the most that the list grants, and not the group's own.
void inherit_access_list(const Descriptor& heir, const Path& replaced) {
  constexpr const char* kAccessList = "system.posix_acl_access";
  std::string list(std::max<ssize_t>(::getxattr(replaced.c_str(), kAccessList, nullptr, 0), 0), '\0');
  if (!list.empty() && ::getxattr(replaced.c_str(), kAccessList, list.data(), list.size()) == std::ssize(list)) {
    ::fsetxattr(heir.get(), kAccessList, list.data(), list.size(), 0);
  } else {
    ::fremovexattr(heir.get(), kAccessList);  // Its folder may have given it one.
  }
}

}  // namespace

void inherit_permissions(const Descriptor& heir, const Path& replaced) {
  struct stat old = {};
  if (::stat(replaced.c_str(), &old) != 0) return;
  mode_t mode = old.st_mode & (S_IRWXU | S_IRWXG | S_IRWXO | (S_ISDIR(old.st_mode) ? S_ISGID | S_ISVTX : 0));
  // Only root can give a file away. A group that takes the old one's place gets no more than everyone had.
  constexpr auto kSameOwner = static_cast<uid_t>(-1);
  if (::fchown(heir.get(), old.st_uid, old.st_gid) != 0 && ::fchown(heir.get(), kSameOwner, old.st_gid) != 0)
    mode &= ~S_IRWXG | (mode & S_IRWXO) << 3;
  inherit_access_list(heir, replaced);
  ::fchmod(heir.get(), mode);
}

}  // namespace hexport
