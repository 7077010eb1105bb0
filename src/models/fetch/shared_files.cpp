#include "models/fetch/shared_files.h"

#include <fcntl.h>
#include <sys/file.h>

#include <cstring>

#include "support/common/cancel.h"
#include "support/common/failure.h"

namespace hexport {

Descriptor lock_file(const Path& path, std::string_view job, Reporter& reporter) {
  make_folder(path.parent_path());
  Descriptor file(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (!file) fail("cannot write {}: {}", path.string(), std::strerror(errno));
  for (bool told = false; ::flock(file.get(), LOCK_EX | LOCK_NB) != 0; pause_for(0.05)) {
    if (errno != EWOULDBLOCK) fail("cannot lock {}: {}", path.string(), std::strerror(errno));
    if (!std::exchange(told, true)) reporter.note(fmt::format("waiting for another process that is {}", job));
  }
  return file;
}

}  // namespace hexport
