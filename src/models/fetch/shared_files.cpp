#include "models/fetch/shared_files.h"

#include <fcntl.h>
#include <sys/file.h>

#include <cstring>

#include "support/common/failure.h"

namespace hexport {

bool is_file(const Path& path) {
  std::error_code unreachable;
  return is_regular_file(path, unreachable);
}

Descriptor lock_file(const Path& path, std::string_view job, Reporter& reporter) {
  make_folder(path.parent_path());
  Descriptor file(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (!file) fail("cannot write {}: {}", path.string(), std::strerror(errno));
  if (::flock(file.get(), LOCK_EX | LOCK_NB) == 0) return file;
  if (errno == EWOULDBLOCK) reporter.note(fmt::format("waiting for another process that is {}", job));
  while (::flock(file.get(), LOCK_EX) != 0) {
    if (errno != EINTR) fail("cannot lock {}: {}", path.string(), std::strerror(errno));
  }
  return file;
}

}  // namespace hexport
