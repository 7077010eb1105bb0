#include "core/executor/bundle.h"

#include <cstring>

#include "core/executor/container.h"

namespace hexport {
namespace {

// FlatBuffers' verifier checks the alignment of a vector's length, but not that of items which are wider.

bool has_aligned_words(Span<const int64_t> words) {
  return words.empty() || reinterpret_cast<uintptr_t>(words.data()) % sizeof(int64_t) == 0;
}

bool has_aligned_words(const stored::Node* node) { return has_aligned_words(span_of(node->attributes())); }
bool has_aligned_words(const stored::Attribute* attribute) { return has_aligned_words(span_of(attribute->integers())); }

template <class Table>
bool all_have_aligned_words(const flatbuffers::Vector<flatbuffers::Offset<Table>>* tables);

bool has_aligned_words(const stored::Graph* graph) {
  return graph == nullptr || all_have_aligned_words(graph->nodes());
}

bool has_aligned_words(const stored::Entry* entry) {
  return has_aligned_words(entry->program()) && has_aligned_words(entry->quantized());
}

bool has_aligned_words(const stored::Callee* callee) {
  return callee->custom() == nullptr || all_have_aligned_words(callee->custom()->attributes());
}

/// Shapes are left to `type_of`, through which all of them go.
bool has_aligned_words(const stored::Bundle& bundle) {
  return all_have_aligned_words(bundle.entries()) && all_have_aligned_words(bundle.callees()) &&
         (bundle.language_model() == nullptr || all_have_aligned_words(bundle.language_model()->stages()));
}

template <class Table>
bool all_have_aligned_words(const flatbuffers::Vector<flatbuffers::Offset<Table>>* tables) {
  for (uint32_t index = 0; index < tables->size(); ++index) {
    if (!has_aligned_words(tables->Get(index))) return false;
  }
  return true;
}

}  // namespace

bool Bundle::has_magic(ByteSpan bytes) {
  return bytes.size() >= sizeof Header::kMagic &&
         std::memcmp(bytes.data(), &Header::kMagic, sizeof Header::kMagic) == 0;
}

Result<Bundle> Bundle::open(ByteSpan bytes) {
  HEXPORT_REQUIRE(has_magic(bytes), "it is not a hexport bundle");
  HEXPORT_REQUIRE(reinterpret_cast<uintptr_t>(bytes.data()) % kAlignment == 0, "its memory is not aligned to 64 bytes");
  HEXPORT_REQUIRE(bytes.size() >= sizeof(Header), "the bundle is damaged: it has been cut short");
  Header header;
  std::memcpy(&header, bytes.data(), sizeof header);
  HEXPORT_REQUIRE(header.version <= kFormatVersion, "the bundle's format is newer than this hexport");
  HEXPORT_REQUIRE(bytes.size() >= header.file_size, "the bundle is damaged: it has been cut short");
  HEXPORT_REQUIRE(bytes.size() == header.file_size, "the bundle is damaged: it is longer than its header says");
  HEXPORT_REQUIRE(header.version > 0 &&
                      std::ranges::all_of(header.reserved, [](auto x) { return x == std::byte{0}; }) &&
                      fits_within(sizeof header, header.metadata_size, bytes.size()) &&
                      header.metadata_size % kAlignment == 0 && header.metadata_size < FLATBUFFERS_MAX_BUFFER_SIZE,
                  "the bundle is damaged: its header is malformed");

  const ByteSpan metadata = bytes.subspan(sizeof header, header.metadata_size);
  HEXPORT_REQUIRE(header.checksum_of(metadata) == header.metadata_checksum,
                  "the bundle is damaged: its metadata fails the checksum");
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(metadata.data()), metadata.size());
  HEXPORT_REQUIRE(stored::VerifyBundleBuffer(verifier) && has_aligned_words(*stored::GetBundle(metadata.data())),
                  "the bundle is damaged: its metadata is malformed");

  Bundle bundle;
  bundle.metadata_ = stored::GetBundle(metadata.data());
  bundle.sections_ = bytes.subspan(sizeof header + metadata.size());
  HEXPORT_REQUIRE(bundle->needs() == nullptr || bundle->needs()->size() == 0, "it needs a feature of a newer hexport");
  HEXPORT_REQUIRE(bundle->entries()->size() > 0, "the bundle is damaged: it has nothing to run");
  for (uint32_t index = 0; index < bundle->sections()->size(); ++index) {
    if (!bundle->sections()->Get(index)->host_only()) HEXPORT_TRY(bundle.host_section(index));
  }
  return bundle;
}

Result<ByteSpan> Bundle::section(uint32_t index) const {
  HEXPORT_REQUIRE(index < metadata_->sections()->size() && !metadata_->sections()->Get(index)->host_only(),
                  "the bundle is damaged: a section is missing");
  const stored::Section& section = *metadata_->sections()->Get(index);
  return sections_.subspan(section.offset(), section.size());
}

Result<ByteSpan> Bundle::host_section(uint32_t index) const {
  HEXPORT_REQUIRE(index < metadata_->sections()->size(), "the bundle is damaged: a section is missing");
  const stored::Section& section = *metadata_->sections()->Get(index);
  HEXPORT_REQUIRE(section.offset() % kAlignment == 0 && fits_within(section.offset(), section.size(), sections_.size()),
                  "the bundle is damaged: a section lies outside the file");
  const ByteSpan bytes = sections_.subspan(section.offset(), section.size());
  HEXPORT_REQUIRE(checksum(bytes) == section.checksum(), "the bundle is damaged: its weights fail the checksum");
  return bytes;
}

Result<Type> type_of(const stored::Node& node) { return type_of(node.dtype(), span_of(node.shape())); }

Result<Type> type_of(uint8_t dtype, Span<const int64_t> shape) {
  HEXPORT_REQUIRE(shape.size() <= kMaxRank, "a tensor has more than 8 axes");
  HEXPORT_REQUIRE(has_aligned_words(shape), "the bundle is damaged: a shape is not aligned");
  const Type type{static_cast<DType>(dtype), Shape(shape)};
  HEXPORT_TRY(type.validate());
  HEXPORT_REQUIRE(type.count() <= PTRDIFF_MAX / static_cast<int64_t>(size_of(type.dtype)),
                  "a tensor is larger than this machine can address");
  return type;
}

}  // namespace hexport
