#include "compiler/memory_plan.h"

#include <map>

#include "runtime/aliasing.h"

namespace hexport {
namespace {

/// Best fit among the holes; failing that, the arena grows.
class Allocator {
 public:
  uint64_t take(uint64_t size) {
    auto best = holes_.end();
    for (auto hole = holes_.begin(); hole != holes_.end(); ++hole) {
      if (hole->second >= size && (best == holes_.end() || hole->second < best->second)) best = hole;
    }
    if (best == holes_.end()) return grow(size);
    const auto [offset, available] = *best;
    holes_.erase(best);
    if (available > size) holes_[offset + size] = available - size;
    return offset;
  }

  void give_back(uint64_t offset, uint64_t size) {
    if (size == 0) return;
    if (const auto after = holes_.extract(offset + size)) size += after.mapped();
    const auto hole = holes_.emplace(offset, size).first;
    if (hole == holes_.begin()) return;
    if (const auto before = std::prev(hole); before->first + before->second == offset) {
      before->second += size;
      holes_.erase(hole);
    }
  }

  uint64_t end() const { return end_; }

 private:
  uint64_t grow(uint64_t size) {
    if (!holes_.empty() && holes_.rbegin()->first + holes_.rbegin()->second == end_) {
      end_ = holes_.extract(std::prev(holes_.end())).key();
    }
    return std::exchange(end_, end_ + size);
  }

  std::map<uint64_t, uint64_t> holes_;  // Size by offset.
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
  for (const GraphOutput& output : program.outputs()) last_read[owner[output.node]] = count;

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
