#pragma once

#include <cstring>

#include "core/executor/bundle.h"
#include "core/executor/container.h"
#include "support/common/bytes.h"

namespace hexport::fuzz {

/// Null unless a header and sound metadata lie at the start of these aligned bytes.
inline const stored::Bundle* metadata_in(ByteSpan bytes) {
  if (bytes.size() < sizeof(Header)) return nullptr;
  const size_t size = reinterpret_cast<const Header*>(bytes.data())->metadata_size;
  if (!fits_within(sizeof(Header), size, bytes.size())) return nullptr;
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(bytes.data()) + sizeof(Header), size);
  return stored::VerifyBundleBuffer(verifier) ? stored::GetBundle(bytes.data() + sizeof(Header)) : nullptr;
}

/// Where a table stores a field. Null if it does not, as for one that has its default.
template <class T>
T* field_of(const void* table, flatbuffers::voffset_t field) {
  return reinterpret_cast<T*>(static_cast<flatbuffers::Table*>(const_cast<void*>(table))->GetAddressOf(field));
}

/// A copy of a bundle whose checksums are right, whatever has happened to it: in effect, they are off.
inline Bytes sealed(ByteSpan input) {
  const Bytes original = Bytes::copy_of(input);
  Bytes copy = Bytes::copy_of(input);
  if (input.size() < sizeof(Header)) return copy;
  auto* const bytes = const_cast<std::byte*>(copy.data());
  auto& header = *reinterpret_cast<Header*>(bytes);
  if (!fits_within(sizeof header, header.metadata_size, input.size())) return copy;

  if (const stored::Bundle* metadata = metadata_in(original.span())) {
    const ByteSpan sections = input.subspan(sizeof header + header.metadata_size);
    for (const stored::Section* section : *metadata->sections()) {
      const auto* place = field_of<std::byte>(section, stored::Section::VT_CHECKSUM);
      if (place == nullptr || !fits_within(section->offset(), section->size(), sections.size())) continue;
      const uint64_t sum = checksum(sections.subspan(section->offset(), section->size()));
      std::memcpy(bytes + (place - original.data()), &sum, sizeof sum);
    }
  }
  header.metadata_checksum = header.checksum_of({bytes + sizeof header, header.metadata_size});
  return copy;
}

}  // namespace hexport::fuzz
