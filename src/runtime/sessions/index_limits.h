// Inputs whose elements pick entries of a table, as token ids do. Past the table's end, a CPU would read zeros and the
// NPU fail with no cause.
#pragma once

#include <string_view>
#include <vector>

#include "core/executor/bundle.h"
#include "support/common/tensor.h"

namespace hexport {

/// For each of an entry's inputs, the entries of the shortest table that all its elements index; or 0.
std::vector<int64_t> find_index_limits(const stored::Entry& entry);

/// Fails if the limit is not 0, and an index is beyond it. A negative one counts from the end.
void check_indices(const Tensor& input, int64_t limit, std::string_view name);

}  // namespace hexport
