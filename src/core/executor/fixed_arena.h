#pragma once

// Firmware keeps all that a model needs in one arena. Its parts take as much room on a microcontroller as on a host, so
// that the host can say how large it must be.

#include "core/executor/executor.h"

namespace hexport {

/// What lies before the executor's own memory.
struct ArenaHead {
  static constexpr size_t kHandleBytes = 8 * kAlignment;

  ArenaHead(Arena& arena, size_t step_count, size_t state_bytes);

  std::byte* handle;
  StepKind* steps;
  std::byte* state;
};

bool uses_op(const stored::Entry& entry, OpId op);

/// The whole arena, for one of the bundle's entries with a table of just the steps that it uses.
Result<size_t> fixed_arena_bytes(const Bundle& bundle, uint32_t entry);

}  // namespace hexport
