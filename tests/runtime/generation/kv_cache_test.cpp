#include "runtime/generation/kv_cache.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <random>

namespace hexport {
namespace {

constexpr KvCache::Layout kLayout{3, 2, 24};

/// Each byte says which token, row and half it is.
std::byte mark(int token, int64_t row, int64_t half) { return static_cast<std::byte>(token * 6 + row * 2 + half); }

std::vector<std::byte> fresh_tensor(const std::vector<int>& tokens) {
  std::vector<std::byte> bytes;
  for (int64_t row = 0; row < kLayout.rows; ++row) {
    for (const int token : tokens) bytes.insert(bytes.end(), {mark(token, row, 0), mark(token, row, 1)});
  }
  return bytes;
}

void expect_what_a_list_would_hold(KvCache& cache, KvUpdate update) {
  std::mt19937 random(1);
  std::vector<int> held;
  for (int step = 0; step < 2000; ++step) {
    const int64_t width = std::array{1, 1, 1, 4, 9, 24}[random() % 6], slots = kLayout.context - width;
    if (std::ssize(held) > slots || random() % 16 == 0)
      held.resize(random() % (std::min<size_t>(slots, held.size()) + 1));

    const ByteSpan past = cache.past(std::ssize(held), slots);
    ASSERT_EQ(std::ssize(past), kLayout.rows * slots * kLayout.slot_bytes);
    std::vector<std::byte> used;
    for (int64_t row = 0; row < kLayout.rows; ++row) {
      const int64_t first = row * slots + KvCache::first_slot(update, std::ssize(held), slots);
      std::ranges::copy(past.subspan(first * 2, held.size() * 2), std::back_inserter(used));
    }
    ASSERT_EQ(used, fresh_tensor(held)) << "at step " << step;

    std::vector<int> fresh(width);
    std::ranges::generate(fresh, [&] { return random() % 42; });
    const auto count = static_cast<int64_t>(1 + random() % width);
    cache.append(fresh_tensor(fresh), count);
    held.insert(held.end(), fresh.begin(), fresh.begin() + count);
  }
}

class KvMethods : public testing::TestWithParam<KvUpdate> {};

TEST_P(KvMethods, HoldWhatAListWouldThroughChangesOfWidthAndRewinds) {
  KvCache cache(kLayout, GetParam());
  expect_what_a_list_would_hold(cache, GetParam());
}

TEST(KvCache, StaysInLentMemory) {
  std::vector<std::byte> memory(kLayout.bytes());
  KvCache cache(kLayout, memory);
  expect_what_a_list_would_hold(cache, KvUpdate::kSmartMask);
  EXPECT_EQ(cache.past(0, 20).data(), memory.data());
}

INSTANTIATE_TEST_SUITE_P(All, KvMethods,
                         testing::Values(KvUpdate::kSmartMask, KvUpdate::kShiftConcat, KvUpdate::kPointerShift));

TEST(KvCache, PointerShiftMovesTheTensorAndNotItsContents) {
  KvCache cache(kLayout, KvUpdate::kPointerShift);
  const std::byte* const start = cache.past(0, 23).data();
  cache.append(fresh_tensor({7}), 1);
  EXPECT_EQ(cache.past(1, 23).data(), start + kLayout.slot_bytes);
}

}  // namespace
}  // namespace hexport
