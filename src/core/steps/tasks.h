#pragma once

// How steps cut their work into tasks. No cut changes the arithmetic, so results do not depend on the workers.

#include "core/kernels/kernels.h"
#include "core/steps/step.h"

namespace hexport {

/// Elements of light work in a task: some microseconds, beside which claiming it costs little.
inline constexpr int64_t kTaskElements = 16384;

constexpr int64_t rows_in_task(int64_t width) { return ceil_div(kTaskElements, std::max<int64_t>(width, 1)); }

/// Calls `visit(first, count)` on ranges that cover `items` things of `item_size` elements each.
template <class Visit>
void for_each_range(Parallel& parallel, int64_t items, int64_t item_size, const Visit& visit) {
  const int64_t length = rows_in_task(item_size);
  parallel.run(ceil_div(items, length),
               [&](int64_t task, int) { visit(task * length, std::min(length, items - task * length)); });
}

/// Calls `visit(row)` for each row of the last axis.
template <class Visit>
void for_each_row(Parallel& parallel, const Shape& shape, const Visit& visit) {
  for_each_range(parallel, shape.rows(), shape[-1], [&](int64_t first, int64_t count) {
    for (int64_t row = first; row < first + count; ++row) visit(row);
  });
}

/// How many bands to cut an image's rows into, where each band does again some work of the one above. Two for each
/// worker let a fast one take over from a slow one.
constexpr int64_t bands_for(int64_t rows, int workers) {
  constexpr int64_t kLeastRows = 7;
  return std::min<int64_t>(workers > 1 && rows >= 2 * kLeastRows * workers ? 2 * workers : workers, rows);
}

/// The index into `shape` of the element at this row-major position.
constexpr Dims index_at(int64_t position, Shape shape) {
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    const int64_t extent = shape[axis];
    shape[axis] = position % extent;
    position /= extent;
  }
  return shape;
}

/// Moves an index to the next element, which is far cheaper than finding that from its position.
constexpr void advance(Dims& index, const Shape& shape) {
  for (int axis = shape.rank() - 1; axis >= 0 && ++index[axis] == shape[axis]; --axis) index[axis] = 0;
}

/// The bytes that `Buffers(arena, arguments...)` takes.
template <class Buffers, class... Arguments>
size_t bytes_of(const Arguments&... arguments) {
  Arena counter;
  [[maybe_unused]] const Buffers buffers(counter, arguments...);
  return counter.used();
}

/// One worker's buffers, in scratch that has as many for each.
template <class Buffers, class... Arguments>
Buffers buffers_of(int64_t worker, std::byte* scratch, const Arguments&... arguments) {
  Arena arena(scratch + worker * bytes_of<Buffers>(arguments...));
  return Buffers(arena, arguments...);
}

}  // namespace hexport
