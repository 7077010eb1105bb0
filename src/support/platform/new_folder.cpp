#include "support/platform/new_folder.h"

#include <fcntl.h>

#include "support/common/failure.h"
#include "support/platform/interrupts.h"
#include "support/platform/permissions.h"

namespace hexport {
namespace {

[[noreturn]] void refuse_folder(const Path& folder, const std::error_code& error) {
  const bool taken = error == std::errc::directory_not_empty || error == std::errc::file_exists;
  fail("cannot write {}: {}", folder.string(),
       taken ? "it is not empty\n  name a new folder, so that none of your work is overwritten" : error.message());
}

Path vacant_destination(const Path& path) {
  Path destination = std::filesystem::weakly_canonical(std::filesystem::absolute(path));
  if (!destination.has_filename()) destination = destination.parent_path();
  if (exists(destination)) {
    if (!is_directory(destination)) refuse_folder(path, make_error_code(std::errc::not_a_directory));
    if (!std::filesystem::is_empty(destination)) refuse_folder(path, make_error_code(std::errc::directory_not_empty));
  }
  make_folder(destination.parent_path());
  return destination;
}

}  // namespace

NewFolder::NewFolder(const Path& path)
    : named_(path), destination_(vacant_destination(path)), temporary_(destination_.parent_path()) {}

void NewFolder::write(const Path& relative, ByteSpan bytes) const {
  make_folder((staging() / relative).parent_path());
  write_file(staging() / relative, bytes);
}

void NewFolder::commit() const {
  inherit_permissions(Descriptor(::open(staging().c_str(), O_DIRECTORY | O_CLOEXEC)), destination_);
  const InterruptLock lock;
  std::error_code error;
  std::filesystem::rename(staging(), destination_, error);  // It replaces nothing but an empty folder.
  if (error) refuse_folder(named_, error);
}

}  // namespace hexport
