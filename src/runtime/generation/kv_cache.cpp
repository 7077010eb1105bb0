#include "runtime/generation/kv_cache.h"

#include <algorithm>
#include <cstring>

namespace hexport {

std::optional<KvUpdate> kv_update_named(std::string_view name) {
  const auto* const found = std::ranges::find(kKvUpdateNames, name);
  return found == std::end(kKvUpdateNames) ? std::nullopt
                                           : std::optional(static_cast<KvUpdate>(found - kKvUpdateNames));
}

ByteSpan KvCache::past(int64_t length, int64_t slots) {
  if (update_ == KvUpdate::kSmartMask) length_ = std::min(length_, length);
  if (length != length_ || slots != slots_) rearrange(length, slots);
  return {slot(0, 0), bytes(layout_.rows * slots_)};
}

void KvCache::rearrange(int64_t length, int64_t slots) {
  is_lent_ ? move_in_place(length, slots) : move_to_new_memory(length, slots);
  start_ = 0, slots_ = slots, length_ = length;
}

/// Rows that spread out go last first, so that none is overwritten before it has moved.
void KvCache::move_in_place(int64_t length, int64_t slots) {
  for (int64_t done = 0; done < layout_.rows && slots != slots_; ++done) {
    const int64_t row = slots > slots_ ? layout_.rows - 1 - done : done;
    std::memmove(memory_.data() + bytes(row * slots), slot(row, 0), bytes(length));
  }
}

void KvCache::move_to_new_memory(int64_t length, int64_t slots) {
  const int64_t room_to_shift = update_ == KvUpdate::kPointerShift ? slots - length : 0;
  std::vector<std::byte> memory(bytes(layout_.rows * slots + room_to_shift));
  for (int64_t row = 0; row < layout_.rows && length > 0; ++row) {
    std::copy_n(slot(row, first_slot(update_, length_, slots_)), bytes(length),
                memory.data() + bytes(row * slots + first_slot(update_, length, slots)));
  }
  memory_ = own_ = std::move(memory);
}

void KvCache::append(ByteSpan fresh, int64_t count) {
  if (length_ + count > slots_) rearrange(length_, length_ + count);
  // Shifting all rows as one brings the next row's unused first slots to where this row's new tokens then go.
  if (update_ == KvUpdate::kShiftConcat) std::shift_left(memory_.begin(), memory_.end(), bytes(count));
  if (update_ == KvUpdate::kPointerShift) start_ += bytes(count);
  length_ += count;
  const int64_t first_new = first_slot(update_, length_, slots_) + length_ - count;
  for (int64_t row = 0; row < layout_.rows; ++row)
    std::copy_n(fresh.data() + row * (fresh.size() / layout_.rows), bytes(count), slot(row, first_new));
}

}  // namespace hexport
