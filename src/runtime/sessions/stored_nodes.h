#pragma once

#include <optional>

#include "core/executor/bundle.h"
#include "core/ops/attributes.h"

namespace hexport {

/// Looks for patterns in a bundle's graph. Nothing has verified a quantized graph, so whatever is out of place here is
/// just not a match.
class StoredNodes {
 public:
  explicit StoredNodes(const stored::Graph& graph) : nodes_(*graph.nodes()) {}

  template <class Op>
  std::optional<Op> as(int32_t id) const {
    if (id < 0 || nodes_[id]->role() != stored::Role::Op || OpId{nodes_[id]->op()} != Op::kId) return std::nullopt;
    const Result<Op> op = decode<Op>(span_of(nodes_[id]->attributes()));
    return op ? std::optional(*op) : std::nullopt;
  }

  /// Negative if there is none.
  int32_t input(int32_t id, size_t index) const {
    const Span<const int32_t> inputs = span_of(nodes_[id]->inputs());
    return index < inputs.size() && inputs[index] < id ? inputs[index] : -1;
  }

  int64_t extent(int32_t id, size_t axis) const {
    return id >= 0 && axis < span_of(nodes_[id]->shape()).size() ? nodes_[id]->shape()->Get(axis) : 0;
  }

  int32_t size() const { return static_cast<int32_t>(nodes_.size()); }
  const stored::Node& operator[](int32_t id) const { return *nodes_[id]; }

 private:
  const flatbuffers::Vector<flatbuffers::Offset<stored::Node>>& nodes_;
};

}  // namespace hexport
