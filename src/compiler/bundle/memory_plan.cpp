#include "compiler/bundle/memory_plan.h"

#include <map>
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

}  // namespace

MemoryPlan plan_memory(const Graph& program) {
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

  MemoryPlan plan{std::vector<uint64_t>(count)};
  Allocator allocator;
  const auto size_of = [&](NodeId id) { return round_up(program[id].type.bytes(), kAlignment); };
  for (const NodeId id : program.inputs()) plan.offsets[id] = allocator.take(size_of(id));
  std::vector<std::vector<NodeId>> dying(count + 1);
  for (NodeId id = 0; id < count; ++id) {
    if (program[id].op && owner[id] == id) {
      plan.offsets[id] = allocator.take(size_of(id));
      dying[last_read[id]].push_back(id);
    }
    for (const NodeId dead : dying[id]) allocator.give_back(plan.offsets[dead], size_of(dead));
  }
  plan.bytes = allocator.end();
  return plan;
}

}  // namespace hexport
