#include "runtime/sessions/index_limits.h"

#include <optional>

#include "core/base/convert.h"
#include "core/ops/cast.h"
#include "core/ops/elementwise.h"
#include "core/ops/gather.h"
#include "core/ops/layout.h"
#include "runtime/sessions/stored_nodes.h"
#include "support/common/failure.h"

namespace hexport {
namespace {

/// The node whose indices this one passes on; negative if there is none.
int32_t source_of_indices(const StoredNodes& nodes, int32_t id) {
  if (nodes.as<Reshape>(id) || nodes.as<Transpose>(id) || nodes.as<Cast>(id)) return nodes.input(id, 0);
  if (!nodes.as<Select>(id)) return -1;
  // For the NPU, they are made to count from the start: x < 0 ? x + entries : x.
  const int32_t x = nodes.input(id, 2);
  const auto applies = [&](int32_t node, Binary::Function function) {
    const std::optional<Binary> op = nodes.as<Binary>(node);
    return op && op->function == function && nodes.input(node, 0) == x;
  };
  return applies(nodes.input(id, 0), Binary::Function::kLess) && applies(nodes.input(id, 1), Binary::Function::kAdd)
             ? x
             : -1;
}

}  // namespace

std::vector<int64_t> find_index_limits(const stored::Entry& entry) {
  const stored::Graph& graph = entry.quantized() != nullptr ? *entry.quantized() : *entry.program();
  const StoredNodes nodes(graph);
  std::vector<int64_t> limits(graph.nodes()->size());
  const auto limit = [&](int32_t id, int64_t entries) {
    if (id >= 0 && entries > 0 && (limits[id] == 0 || entries < limits[id])) limits[id] = entries;
  };
  for (auto id = static_cast<int32_t>(limits.size()) - 1; id >= 0; --id) {
    if (const auto gather = nodes.as<Gather>(id))
      limit(nodes.input(id, 1), nodes.extent(nodes.input(id, 0), gather->axis));
    limit(source_of_indices(nodes, id), limits[id]);
  }
  std::vector<int64_t> of_inputs;
  for (uint32_t id = 0; id < limits.size(); ++id) {
    if (graph.nodes()->Get(id)->role() == stored::Role::Input) of_inputs.push_back(limits[id]);
  }
  return of_inputs;
}

void check_indices(const Tensor& input, int64_t limit, std::string_view name) {
  if (limit == 0) return;
  const size_t size = size_of(input.dtype());
  for (int64_t at = 0; at < input.count(); ++at) {
    int64_t index = 0;  // One at a time, as a run allocates nothing.
    convert({{input.dtype(), {}}, input.bytes().data() + at * size},
            {{DType::kI64, {}}, reinterpret_cast<std::byte*>(&index)});
    if (index >= -limit && index < limit) continue;
    fail(
        "the input '{}' holds {}, but picks from a table of {}\n  if it is a token's id, use the model's own tokenizer",
        name, index, limit);
  }
}

}  // namespace hexport
