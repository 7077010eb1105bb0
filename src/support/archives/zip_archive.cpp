#include "support/archives/zip_archive.h"

#include <zip.h>

#include "core/base/arithmetic.h"
#include "support/common/failure.h"
#include "support/common/text.h"

namespace hexport {
namespace {

/// Entries are unpacked into memory. This is 13,000 photos of 224x224 as f32, far more than calibration takes.
constexpr uint64_t kMaxUnpackedBytes = 8'000'000'000;
/// The most that deflate can reach.
constexpr uint64_t kMostCompression = 1032;

zip_t* open_archive(const Bytes& file, const std::string& name) {
  if (!file.text().starts_with("PK")) fail("{} is not a zip archive", name);
  zip_error_t error;
  zip_error_init(&error);
  zip_source_t* source = zip_source_buffer_create(file.data(), file.size(), 0, &error);
  zip_t* archive = source == nullptr ? nullptr : zip_open_from_source(source, ZIP_RDONLY, &error);
  const std::string cause = zip_error_strerror(&error);
  zip_error_fini(&error);
  if (archive == nullptr) {
    zip_source_free(source);
    fail("{} is truncated or damaged ({})", name, cause);
  }
  return archive;
}

}  // namespace

ZipArchive::ZipArchive(Bytes file, std::string source)
    : file_(std::move(file)), source_(std::move(source)), archive_(open_archive(file_, source_), zip_discard) {
  uint64_t total = 0;
  for (int64_t index = 0; index < zip_get_num_entries(archive_.get(), 0); ++index) {
    zip_stat_t status;
    if (zip_stat_index(archive_.get(), index, 0, &status) != 0) {
      fail("{} is damaged ({})", source_, zip_strerror(archive_.get()));
    }
    if (!fits_within(total, status.size, kMaxUnpackedBytes)) {
      fail("{} exceeds the limit of {} when unpacked", source_, format_size(kMaxUnpackedBytes));
    }
    total += status.size;
    if (!std::string_view(status.name).ends_with('/')) entries_.push_back({status.name, status.index, status.size});
  }
}

Bytes ZipArchive::read(const Entry& entry) const {
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file(zip_fopen_index(archive_.get(), entry.index, 0),
                                                               zip_fclose);
  if (!file) fail("cannot unpack {} from {}: {}", entry.name, source_, zip_strerror(archive_.get()));
  if (entry.size / kMostCompression > file_.size())
    fail("{} is damaged ({} cannot be of its stated size)", source_, entry.name);

  // The checksum is only compared by a read that meets the end, so there is room to ask for a byte too many.
  const uint64_t room = entry.size + 1;
  const auto memory = allocate_aligned(room);
  uint64_t size = 0;
  for (int64_t more = 1; more > 0 && size < room; size += more) {
    more = zip_fread(file.get(), memory.get() + size, room - size);
    if (more < 0) fail("{} is damaged ({}: {})", source_, entry.name, zip_file_strerror(file.get()));
  }
  if (size != entry.size) fail("{} is damaged ({} is not of its stated size)", source_, entry.name);
  return {memory, {memory.get(), size}};
}

}  // namespace hexport
