#include "core/executor/fixed_arena.h"

namespace hexport {

// The executor's views have a pointer each, which padding makes as wide on a 32-bit Arm core as on a host.
static_assert(sizeof(View) <= sizeof(Type) + sizeof(int64_t) && sizeof(StepKind) <= kAlignment);

ArenaHead::ArenaHead(Arena& arena, size_t step_count, size_t state_bytes)
    : handle(arena.take<std::byte>(kHandleBytes)),
      steps(reinterpret_cast<StepKind*>(arena.take<std::byte>(step_count * kAlignment))),
      state(arena.take<std::byte>(state_bytes)) {}

bool uses_op(const stored::Entry& entry, OpId op) {
  const auto& nodes = *entry.program()->nodes();
  return std::any_of(nodes.begin(), nodes.end(), [=](const stored::Node* node) {
    return node->role() == stored::Role::Op && OpId{node->op()} == op;
  });
}

Result<size_t> fixed_arena_bytes(const Bundle& bundle, uint32_t entry) {
  Serial serial;
  const Result<size_t> executor = Executor::arena_bytes(bundle, entry, {.steps = all_steps(), .parallel = &serial});
  HEXPORT_TRY(executor);
  HEXPORT_REQUIRE(bundle->state_bytes() < SIZE_MAX / 4, "the bundle needs more memory than this machine can address");
  const auto is_used = [&](const StepKind& step) { return uses_op(*bundle->entries()->Get(entry), step.id); };
  Arena counter;
  [[maybe_unused]] const ArenaHead head(counter, std::ranges::count_if(all_steps(), is_used), bundle->state_bytes());
  return counter.used() + *executor;
}

}  // namespace hexport
