#include "api/device/strip.h"

#include <cstring>
#include <map>

#include "core/executor/container.h"
#include "support/common/failure.h"

namespace hexport::device {
namespace {

/// Changes a field of the file's metadata in a copy of the file, so that all else stays as it is, fields of a newer
/// schema included. A field that was 0 is not stored, and need not be: what was empty or first stays so.
template <class Number>
void set_field(const BundleFile& file, const void* table, flatbuffers::voffset_t field, Number value,
               const Bytes& copy) {
  const auto* place =
      reinterpret_cast<const std::byte*>(static_cast<const flatbuffers::Table*>(table)->GetAddressOf(field));
  if (place != nullptr) {
    std::memcpy(const_cast<std::byte*>(copy.data()) + (place - file.bytes().data()), &value, sizeof value);
  } else if (value != 0) {
    fail("{} is damaged: its sections are out of order", file.name());
  }
}

}  // namespace

Bytes strip(const BundleFile& file, const std::vector<Bytes>& contexts, const std::vector<uint32_t>& lost_variants) {
  std::map<uint32_t, Bytes> changed;
  for (size_t part = 0; part < contexts.size(); ++part)
    changed[file.npu_graphs(0).at(part).second->section()] = contexts[part];
  Header header;
  std::memcpy(&header, file.bytes().data(), sizeof header);
  const size_t start = header.file_size = sizeof header + header.metadata_size;
  std::vector<ByteSpan> sections;
  for (uint32_t index = 0; const stored::Section* section : *file->sections()) {
    if (section->host_only()) changed[index] = {};
    sections.push_back(changed.contains(index) ? changed[index].span()
                                               : unwrap(file.bundle().section(index), file.name()));
    header.file_size += round_up(sections[index++].size(), kAlignment);
  }
  if (header.file_size >= file.size() && contexts.empty()) return file.bytes();

  const std::shared_ptr<std::byte> memory = allocate_aligned(header.file_size);
  const Bytes copy(memory, {memory.get(), header.file_size});
  std::fill_n(memory.get(), copy.size(), std::byte{0});
  std::copy_n(file.bytes().data(), start, memory.get());
  uint64_t offset = 0;
  for (uint32_t index = 0; index < sections.size(); offset += round_up(sections[index++].size(), kAlignment)) {
    const stored::Section* section = file->sections()->Get(index);
    std::ranges::copy(sections[index], memory.get() + start + offset);
    set_field(file, section, stored::Section::VT_OFFSET, offset, copy);
    set_field(file, section, stored::Section::VT_SIZE, uint64_t{sections[index].size()}, copy);
    if (changed.contains(index))
      set_field(file, section, stored::Section::VT_CHECKSUM, checksum(sections[index]), copy);
  }
  for (const uint32_t entry : lost_variants)
    set_field(file, &file.entry(entry), stored::Entry::VT_STEP_TOKENS, 0, copy);
  header.metadata_checksum = header.checksum_of(copy.span().subspan(sizeof header, header.metadata_size));
  std::memcpy(memory.get(), &header, sizeof header);
  return copy;
}

}  // namespace hexport::device
