#pragma once

#include <optional>
#include <vector>

#include "support/common/bytes.h"

namespace hexport {

/// How new keys and values join the past ones. The NPU's graph is the same for all three, and so are its results.
enum class KvUpdate : uint8_t {
  kSmartMask,     ///< They go into the first free slots, and the mask says how many are used.
  kShiftConcat,   ///< All slots move left, and they go into the last ones.
  kPointerShift,  ///< The same, by moving where the tensor starts instead of its contents.
};

inline constexpr std::string_view kKvUpdateNames[] = {"smart-mask", "shift-concat", "pointer-shift"};

std::optional<KvUpdate> kv_update_named(std::string_view name);

/// One block's past keys or values, as the NPU's graphs take them: [rows, slots, bytes], with a slot for each token.
/// The graphs for different numbers of new tokens have different numbers of slots.
class KvCache {
 public:
  struct Layout {
    int64_t rows;
    int64_t slot_bytes;
    int64_t context;  ///< The most slots that will be asked for.

    size_t bytes() const { return rows * context * slot_bytes; }

    friend bool operator==(const Layout&, const Layout&) = default;
  };

  KvCache(Layout layout, KvUpdate update) : layout_(layout), update_(update) {}

  /// In the caller's memory, of the layout's bytes, by kSmartMask. The tensor then always starts where that does.
  KvCache(Layout layout, Span<std::byte> memory) : layout_(layout), is_lent_(true), memory_(memory) {}

  KvCache(const KvCache&) = delete;
  KvCache& operator=(const KvCache&) = delete;

  const Layout& layout() const { return layout_; }

  /// The slot of the oldest of `length` tokens. The others follow it, and the rest of the slots hold anything.
  static int64_t first_slot(KvUpdate update, int64_t length, int64_t slots) {
    return update == KvUpdate::kSmartMask ? 0 : slots - length;
  }

  /// The tensor, with the first `length` tokens that were appended in `slots` slots. Later tokens are forgotten.
  ByteSpan past(int64_t length, int64_t slots);

  /// Adds the first `count` tokens of [rows, some slots, bytes].
  void append(ByteSpan fresh, int64_t count);

 private:
  void rearrange(int64_t length, int64_t slots);
  void move_in_place(int64_t length, int64_t slots);
  void move_to_new_memory(int64_t length, int64_t slots);
  size_t bytes(int64_t slots) const { return slots * layout_.slot_bytes; }
  std::byte* slot(int64_t row, int64_t index) { return memory_.data() + start_ + bytes(row * slots_ + index); }

  Layout layout_;
  KvUpdate update_ = KvUpdate::kSmartMask;
  bool is_lent_ = false;
  std::vector<std::byte> own_;
  Span<std::byte> memory_;
  size_t start_ = 0;
  int64_t slots_ = 0, length_ = 0;
};

}  // namespace hexport
