#include "compiler/bundle/section_builder.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "core/executor/container.h"

namespace hexport {
namespace {

ByteSpan padding_after(uint64_t size) {
  static constexpr std::byte kZeros[kAlignment] = {};
  return {kZeros, round_up(size, kAlignment) - size};
}

void done_with(const Bytes& blob) {
  if (constexpr size_t kLarge = 1 << 22; blob.size() >= kLarge) drop_mapped_pages();
}

}  // namespace

uint64_t SectionBuilder::add(const Bytes& blob) {
  const uint64_t sum = hexport::checksum(blob.span());
  done_with(blob);
  for (auto [same, end] = by_checksum_.equal_range(sum); same != end; ++same) {
    if (blobs_[same->second].bytes.text() == blob.text()) return blobs_[same->second].offset;
  }
  by_checksum_.emplace(sum, blobs_.size());
  blobs_.push_back({blob, round_up(size_, kAlignment)});
  size_ = blobs_.back().offset + blob.size();
  return blobs_.back().offset;
}

template <class Take>
void SectionBuilder::for_each_piece(const Take& take) const {
  for (const Blob& blob : blobs_) {
    take(blob.bytes.span());
    done_with(blob.bytes);
    if (&blob != &blobs_.back()) take(padding_after(blob.bytes.size()));
  }
}

uint64_t SectionBuilder::checksum() const {
  XXH3_state_t state = {};
  XXH3_64bits_reset(&state);
  for_each_piece([&](ByteSpan piece) { XXH3_64bits_update(&state, piece.data(), piece.size()); });
  return XXH3_64bits_digest(&state);
}

void SectionBuilder::write_to(OutputFile& file) const {
  for_each_piece([&](ByteSpan piece) { file.write(piece); });
  file.write(padding_after(size_));
}

}  // namespace hexport
