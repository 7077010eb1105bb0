#include "models/fetch/download.h"

#include <fcntl.h>

#include <cstring>

#include "models/fetch/digests.h"
#include "support/common/failure.h"
#include "support/platform/interrupts.h"

namespace hexport {
namespace {

/// An attempt that gains this much is not held against the download, so a large file gets through a poor connection.
constexpr uint64_t kRealProgress = 1 << 20;

/// A file that outlives a failure, to be continued by the next process. An interrupt removes it.
class PartialFile {
 public:
  explicit PartialFile(Path path) : path_(std::move(path)) {
    const InterruptLock lock;
    file_ = Descriptor(::open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
    require(static_cast<bool>(file_));
    size_ = file_size(path_);
    lock.on_interrupt(this, [this] { ::unlink(path_.c_str()); });
  }
  PartialFile(const PartialFile&) = delete;
  PartialFile& operator=(const PartialFile&) = delete;
  ~PartialFile() {
    if (size_ == 0) ::unlink(path_.c_str());
    InterruptLock().forget(this);
  }

  const Path& path() const { return path_; }
  uint64_t size() const { return size_; }

  void clear() {
    require(::ftruncate(file_.get(), 0) == 0);
    size_ = 0;
  }

  void append(ByteSpan bytes) {
    for (ssize_t written = 0; !bytes.empty(); bytes = bytes.subspan(written), size_ += written) {
      written = TEMP_FAILURE_RETRY(::write(file_.get(), bytes.data(), bytes.size()));
      require(written >= 0);
    }
  }

  void move_to(const Path& path) { require(::fsync(file_.get()) == 0 && ::rename(path_.c_str(), path.c_str()) == 0); }

 private:
  void require(bool succeeded) const {
    if (!succeeded) fail("cannot write {}: {}", path_.string(), std::strerror(errno));
  }

  Path path_;
  Descriptor file_;
  uint64_t size_ = 0;
};

http::Response fetch_rest(PartialFile& file, const Download& download, Reporter& reporter) {
  http::Request request = download.request;
  request.offset = file.size();
  http::Response response = http::get(request, [&](uint64_t position, ByteSpan piece) {
    if (position == 0) file.clear();
    if (piece.size() > download.size - file.size()) {
      file.clear();
      fail("cannot download {}: the server sent more than the {} bytes it stated", download.name, download.size);
    }
    file.append(piece);
    reporter.progress(download.name, file.size(), download.size, Reporter::Unit::kBytes);
  });
  if (response.ok() && file.size() < download.size) {
    response.fault = fmt::format("the server sent {} of {} bytes", file.size(), download.size);
    response.transient = true;
  }
  return response;
}

std::optional<http::Response> complete(PartialFile& file, const Download& download, Reporter& reporter) {
  http::Retries retries(reporter);
  for (uint64_t furthest = file.size(); file.size() < download.size;) {
    http::Response response = fetch_rest(file, download, reporter);
    if (file.size() >= furthest + kRealProgress) retries.reset();
    furthest = std::max(furthest, file.size());
    if (file.size() < download.size && !retries.again(response)) return response;
  }
  return std::nullopt;
}

/// Git hashes a header and then the content. A mirror may state the hash of the content alone.
bool has_sha1(ByteSpan content, std::string_view hash) {
  return sha1_of(content, fmt::format("blob {}{}", content.size(), '\0')) == hash || sha1_of(content) == hash;
}

/// The hub names a large file by its SHA-256, and one that Git holds by Git's SHA-1. If the ETag is one of those and
/// the content does not have it, returns the hash's name. An ETag of any other length says nothing of the content.
std::optional<std::string_view> mismatched_hash(ByteSpan content, std::string_view etag) {
  if (etag.size() == kSha256Digits && sha256_of(content) != etag) return "SHA-256";
  if (etag.size() == kSha1Digits && !has_sha1(content, etag)) return "SHA-1";
  return std::nullopt;
}

}  // namespace

std::optional<http::Response> download_to(const Path& path, const Download& download, Reporter& reporter) {
  PartialFile file(path.string() + ".incomplete");
  if (file.size() > download.size) file.clear();
  // If the checksum is wrong and some bytes were inherited, they may be to blame: then there is one more round.
  for (bool inherited = file.size() > 0;; inherited = false) {
    if (auto refusal = complete(file, download, reporter)) return refusal;
    const std::optional<std::string_view> wrong = mismatched_hash(map_file(file.path()).span(), download.hash);
    if (!wrong) break;
    file.clear();
    if (!inherited) fail("cannot download {}: its {} is not the one stated\n  try again", download.name, *wrong);
  }
  file.move_to(path);
  return std::nullopt;
}

}  // namespace hexport
