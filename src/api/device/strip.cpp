#include "api/device/strip.h"

#include <cstring>

#include "core/executor/container.h"
#include "support/common/failure.h"

namespace hexport::device {
namespace {

/// Changes a field of the file's metadata in a copy of the file, so that all else stays as it is, fields of a newer
/// schema included. A field that was 0 is not stored, and need not be: offsets and sizes only shrink.
void set_field(const BundleFile& file, const stored::Section& section, flatbuffers::voffset_t field, uint64_t value,
               std::byte* copy) {
  const auto* place =
      reinterpret_cast<const std::byte*>(reinterpret_cast<const flatbuffers::Table&>(section).GetAddressOf(field));
  if (place != nullptr) {
    std::memcpy(copy + (place - file.bytes().data()), &value, sizeof value);
  } else if (value != 0) {
    fail("{} is damaged: its sections are out of order", file.name());
  }
}

}  // namespace

Bytes strip(const BundleFile& file) {
  const Bytes& whole = file.bytes();
  Header header;
  std::memcpy(&header, whole.data(), sizeof header);
  const size_t start = sizeof header + header.metadata_size;
  header.file_size = start;
  for (const stored::Section* section : *file->sections()) {
    if (!section->host_only()) header.file_size += round_up(section->size(), kAlignment);
  }
  if (header.file_size >= whole.size()) return whole;

  const std::shared_ptr<std::byte> memory = allocate_aligned(header.file_size);
  const Span<std::byte> stripped(memory.get(), header.file_size);
  const Span<std::byte> metadata = stripped.subspan(sizeof header, header.metadata_size);
  std::ranges::fill(stripped, std::byte{0});
  std::copy_n(whole.data() + sizeof header, metadata.size(), metadata.begin());

  uint64_t offset = 0;
  for (uint32_t index = 0; index < file->sections()->size(); ++index) {
    const stored::Section& section = *file->sections()->Get(index);
    const bool dropped = section.host_only();
    const ByteSpan kept = dropped ? ByteSpan() : unwrap(file.bundle().section(index), file.name());
    std::ranges::copy(kept, stripped.data() + start + offset);
    set_field(file, section, stored::Section::VT_OFFSET, offset, stripped.data());
    set_field(file, section, stored::Section::VT_SIZE, kept.size(), stripped.data());
    if (dropped) set_field(file, section, stored::Section::VT_CHECKSUM, checksum(kept), stripped.data());
    offset += round_up(kept.size(), kAlignment);
  }
  header.metadata_checksum = checksum(metadata);
  std::memcpy(stripped.data(), &header, sizeof header);
  return {memory, stripped};
}

}  // namespace hexport::device
