#include "support/platform/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cstring>
#include <map>
#include <mutex>

#include "support/common/cancel.h"
#include "support/common/failure.h"
#include "support/common/fuzzing.h"
#include "support/common/text.h"
#include "support/platform/interrupts.h"
#include "support/platform/permissions.h"

namespace hexport {

namespace {

/// The files that are mapped now. Each mapping keeps this alive.
struct Mappings {
  std::mutex mutex;
  std::map<void*, size_t> sizes;
};

std::shared_ptr<Mappings> all_mappings() {
  static const auto mappings = std::make_shared<Mappings>();
  return mappings;
}

Bytes map(const Descriptor& file, size_t size, const Path& path) {
  if (size == 0) return {};
  void* memory = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (memory == MAP_FAILED) fail("cannot map {}: {}", path.string(), std::strerror(errno));
  const std::shared_ptr<Mappings> all = all_mappings();
  const std::shared_ptr<void> owner(memory, [all, size](void* mapping) {
    const std::scoped_lock lock(all->mutex);
    all->sizes.erase(mapping);
    ::munmap(mapping, size);
  });
  const std::scoped_lock lock(all->mutex);
  all->sizes[memory] = size;
  return {owner, {static_cast<const std::byte*>(memory), size}};
}

void remove_quietly(const Path& path) {
  std::error_code ignored;
  std::filesystem::remove_all(path, ignored);
}

}  // namespace

std::string extension_of(const Path& path) { return lower_case(path.extension().string()); }

bool is_present(const Path& path) {
  std::error_code unreachable;
  return exists(path, unreachable);
}

bool is_file(const Path& path) {
  std::error_code unreachable;
  return is_regular_file(path, unreachable);
}

Bytes map_file(const Path& path) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status = {};
  if (!file || ::fstat(file.get(), &status) != 0) fail("cannot read {}: {}", path.string(), std::strerror(errno));
  if (!S_ISREG(status.st_mode)) {
    fail("cannot read {}: it is {}", path.string(), S_ISDIR(status.st_mode) ? "a folder" : "not a regular file");
  }
  const Bytes mapped = map(file, status.st_size, path);
  return kFuzzing ? Bytes::copy_of(mapped.span()) : mapped;  // ASan does not see a read past the end of a mapping.
}

void drop_mapped_pages() {
  const std::shared_ptr<Mappings> all = all_mappings();
  const std::scoped_lock lock(all->mutex);
  for (const auto& [start, size] : all->sizes) ::madvise(start, size, MADV_DONTNEED);
}

OutputFile::OutputFile(Path path) : path_(std::move(path)) {
  std::error_code ignored;
  const auto status = std::filesystem::status(path_, ignored);
  if (exists(status) && !is_regular_file(status)) {
    fail("cannot write {}: it is {}", path_.string(), is_directory(status) ? "a folder" : "not a regular file");
  }
  const Path folder = path_.has_parent_path() ? path_.parent_path() : ".";
  staging_ = folder / fmt::format(".hexport-{}-{}.partial", ::getpid(), static_cast<const void*>(this));
  // A file without a name vanishes with the process. Some file systems (NFS, FAT) have none: there it is hidden.
#ifndef __ANDROID__  // Its SELinux policy forbids the link that would name one.
  file_ = Descriptor(::open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0666));
#endif
  if (!file_) {
    const InterruptLock lock;
    file_ = Descriptor(::open(staging_.c_str(), O_CREAT | O_TRUNC | O_RDWR | O_CLOEXEC, 0666));
    if (!file_) fail_with_errno();
    lock.on_interrupt(this, [this] { remove_quietly(staging_); });
    staged_ = true;
    inherit_permissions(file_, path_);  // Others could open it from now on.
  }
}

OutputFile::~OutputFile() {
  if (staged_) remove_quietly(staging_);
  InterruptLock().forget(this);
}

void OutputFile::write(ByteSpan bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(file_.get(), bytes.data(), bytes.size());
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) fail_with_errno();
    bytes = bytes.subspan(written);
    size_ += written;
  }
}

Bytes OutputFile::contents() const { return map(file_, size_, path_); }

void OutputFile::commit() {
  inherit_permissions(file_, path_);
  if (::fsync(file_.get()) != 0) fail_with_errno();
  stop_if_cancelled();
  const InterruptLock lock;
  if (!staged_) {  // A link cannot replace a file, but a rename can.
    const std::string self = fmt::format("/proc/self/fd/{}", file_.get());
    if (::linkat(AT_FDCWD, self.c_str(), AT_FDCWD, staging_.c_str(), AT_SYMLINK_FOLLOW) != 0) fail_with_errno();
    staged_ = true;
  }
  if (::rename(staging_.c_str(), path_.c_str()) != 0) fail_with_errno();
  staged_ = false;
}

void OutputFile::fail_with_errno() const { fail("cannot write {}: {}", path_.string(), std::strerror(errno)); }

void write_file(const Path& path, ByteSpan bytes) {
  OutputFile file(path);
  file.write(bytes);
  file.commit();
}

Bytes kept_on_disk(ByteSpan bytes, const Path& beside) {
  constexpr size_t kLeastWorthAMapping = 1 << 16;
  if (bytes.size() < kLeastWorthAMapping) return Bytes::copy_of(bytes);
  OutputFile file(beside);
  file.write(bytes);
  return file.contents();
}

void refuse_to_overwrite(const Path& output, const std::vector<Path>& inputs) {
  std::error_code ignored;
  if (!is_regular_file(output, ignored)) return;
  std::vector<Path> places = {output};  // It, and the folders that hold it.
  const std::string kind = extension_of(output);
  if (kind != ".hxp" && kind != ".html" && kind != ".onnx") {
    for (Path place = absolute(output).lexically_normal(); place.has_relative_path();)
      places.push_back(place = place.parent_path());
  }
  for (const Path& input : inputs) {
    if (std::ranges::any_of(places, [&](const Path& place) { return equivalent(place, input, ignored); }))
      fail("writing {} would destroy an input\n  choose another name", output.string());
  }
}

void make_folder(const Path& path) {
  const InterruptLock lock;  // Or it might bring back a temporary folder that an interrupt has just removed.
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error) fail("cannot create the folder {}: {}", path.string(), error.message());
}

TemporaryFolder::TemporaryFolder(const Path& parent) {
  std::string name = parent / ".hexport-XXXXXX";
  const InterruptLock lock;
  if (::mkdtemp(name.data()) == nullptr) fail("cannot write in {}: {}", parent.string(), std::strerror(errno));
  path_ = name;
  lock.on_interrupt(this, [this] { remove_quietly(path_); });
}

TemporaryFolder::~TemporaryFolder() {
  const InterruptLock lock;
  remove_quietly(path_);
  lock.forget(this);
}

}  // namespace hexport
