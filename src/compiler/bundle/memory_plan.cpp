#include "compiler/bundle/memory_plan.h"

#include <map>
#include <numeric>
#include <optional>
#include <set>

#include "core/executor/aliasing.h"
#include "core/ops/by_index.h"

namespace hexport {
namespace {

/// Best fit among the holes; failing that, the arena grows.
class Allocator {
 public:
  uint64_t take(uint64_t size) {
    const auto best = by_size_.lower_bound({size, 0});
    if (best == by_size_.end()) return grow(size);
    const auto [available, offset] = *best;
    fill_hole(offset);
    give_back(offset + size, available - size);
    return offset;
  }

  void give_back(uint64_t offset, uint64_t size) {
    if (size == 0) return;
    if (holes_.contains(offset + size)) size += fill_hole(offset + size);
    const uint64_t start = take_hole_before(offset);
    holes_.emplace(start, offset + size - start);
    by_size_.emplace(offset + size - start, start);
  }

  uint64_t end() const { return end_; }

 private:
  uint64_t grow(uint64_t size) {
    const uint64_t start = take_hole_before(end_);
    end_ = start + size;
    return start;
  }

  /// Returns its size.
  uint64_t fill_hole(uint64_t offset) {
    const uint64_t size = holes_.extract(offset).mapped();
    by_size_.erase({size, offset});
    return size;
  }

  /// Fills the hole that ends at `end`, if one does, and returns where the free memory began.
  uint64_t take_hole_before(uint64_t end) {
    const auto after = holes_.lower_bound(end);
    if (after == holes_.begin()) return end;
    const auto [offset, size] = *std::prev(after);
    return offset + size == end ? end - fill_hole(offset) : end;
  }

  std::map<uint64_t, uint64_t> holes_;               // Size by offset.
  std::set<std::pair<uint64_t, uint64_t>> by_size_;  // The same, as size and offset.
  uint64_t end_ = 0;
};

/// A value that has memory of its own, from the node that makes it to the last that reads it.
struct Life {
  NodeId node, first, last;
  uint64_t size;
};

std::vector<Life> lives_in(const Graph& program) {
  const NodeId count = program.size();
  std::vector<NodeId> owner(count), last_read(count);
  for (NodeId id = 0; id < count; ++id) {
    const Node& node = program[id];
    owner[id] = node.op && is_in_place(node.op.kind().id) ? owner[node.inputs[0]] : id;
    last_read[id] = id;
    for (const NodeId input : node.inputs) {
      if (input != kNoNode) last_read[owner[input]] = id;
    }
  }
  for (const auto& [name, id] : program.outputs()) {
    last_read[owner[id]] = count;
    if (program[id].op.is<Shorten>()) last_read[owner[program[id].inputs[1]]] = count;  // Its shape is read with it.
  }

  std::vector<Life> lives;
  for (NodeId id = 0; id < count; ++id) {
    const bool is_input = program[id].role == Node::Role::kInput;  // A run leaves those as they are.
    if (is_input || (program[id].op && owner[id] == id))
      lives.push_back(
          {id, is_input ? 0 : id, is_input ? count : last_read[id], round_up(program[id].type.bytes(), kAlignment)});
  }
  std::ranges::stable_sort(lives, {}, &Life::first);
  return lives;
}

MemoryPlan place_in_order(const std::vector<Life>& lives, NodeId nodes) {
  MemoryPlan plan{std::vector<uint64_t>(nodes)};
  Allocator allocator;
  std::multimap<NodeId, Life> by_last;
  for (const Life& life : lives) {
    for (auto dead = by_last.begin(); dead != by_last.end() && dead->first < life.first; dead = by_last.erase(dead))
      allocator.give_back(plan.offsets[dead->second.node], dead->second.size);
    plan.offsets[life.node] = allocator.take(life.size);
    by_last.emplace(life.last, life);
  }
  plan.bytes = allocator.end();
  return plan;
}

uint64_t most_at_once(const std::vector<Life>& lives, NodeId nodes) {
  std::vector<int64_t> totals(nodes + 2);
  for (const Life& life : lives) {
    totals[life.first] += static_cast<int64_t>(life.size);
    totals[life.last + 1] -= static_cast<int64_t>(life.size);
  }
  std::partial_sum(totals.begin(), totals.end(), totals.begin());
  return std::ranges::max(totals);
}

/// In no more memory than is ever needed at once, if that works: the values go to the two ends in turn. For a chain of
/// layers it always does, which is what a microcontroller mostly runs.
std::optional<MemoryPlan> place_at_both_ends(const std::vector<Life>& lives, NodeId nodes) {
  constexpr size_t kMostAlive = 64;
  MemoryPlan plan{std::vector<uint64_t>(nodes), most_at_once(lives, nodes)};
  std::multimap<uint64_t, Life> alive;
  bool high = true;
  for (const Life& life : lives) {
    std::erase_if(alive, [&](const auto& placed) { return placed.second.last < life.first; });
    high = !high && life.first > 0;
    std::optional<uint64_t> offset;
    uint64_t start = 0;
    const auto try_gap = [&](uint64_t end) {
      if (end >= start + life.size && (high || !offset)) offset = high ? end - life.size : start;
    };
    for (const auto& [at, other] : alive) try_gap(at), start = std::max(start, at + other.size);
    try_gap(plan.bytes);
    if (!offset || alive.size() > kMostAlive) return std::nullopt;
    alive.emplace(plan.offsets[life.node] = *offset, life);
  }
  return plan;
}

}  // namespace

MemoryPlan plan_memory(const Graph& program) {
  const std::vector<Life> lives = lives_in(program);
  std::optional<MemoryPlan> plan = place_at_both_ends(lives, program.size());
  return plan ? std::move(*plan) : place_in_order(lives, program.size());
}

}  // namespace hexport
