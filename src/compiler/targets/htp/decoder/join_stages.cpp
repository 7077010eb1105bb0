#include "compiler/targets/htp/decoder/join_stages.h"

#include <fmt/core.h>

#include <map>

#include "compiler/ir/build.h"
#include "compiler/ir/rewrite.h"
#include "compiler/targets/htp/partition.h"
#include "compiler/targets/htp/placement.h"
#include "core/base/arithmetic.h"
#include "runtime/generation/npu_tensors.h"
#include "support/common/failure.h"

namespace hexport::htp {
namespace {

bool encodes_mask(const Graph& stage, NodeId id) {
  return is_conversion(stage, id) && is_mask(stage[stage[id].inputs[0]].port);
}

/// All blocks read one mask, which must silence the widest scores among them.
Encoding deepest_mask(Span<const Graph> stages) {
  Encoding deepest;
  for (const Graph& stage : stages) {
    for (NodeId id = 0; id < stage.size(); ++id) {
      if (encodes_mask(stage, id) && (!deepest || stage[id].encoding.scale() > deepest.scale()))
        deepest = stage[id].encoding;
    }
  }
  return deepest;
}

class Joiner {
 public:
  Joiner(Span<const Graph> stages, int64_t tokens, int64_t context)
      : stages_(stages), tokens_(tokens), context_(context), mask_encoding_(deepest_mask(stages)) {}

  Graph join(size_t first, size_t end) && {
    for (number_ = first; number_ < end; ++number_) add(stages_[number_]);
    add_output(std::string(end == stages_.size() ? npu_tensor::kLogits : stream_name()), stream_);
    return graph_.pruned();
  }

 private:
  std::string stream_name() const { return fmt::format("hidden_{}", number_); }

  void add(const Graph& stage) {
    const std::vector<Value> values = append_graph(graph_, stage, [&](Graph&, NodeId id, std::vector<Value> inputs) {
      const Node& node = stage[id];
      if (node.role == Node::Role::kInput) return input_for(node);
      if (node.role == Node::Role::kState) return shared_input(node, node.type.shape);
      if (node.port == PortRole::kKeys || node.port == PortRole::kValues)
        inputs[1] = after_the_past(inputs.at(1), node.port == PortRole::kKeys);
      return encodes_mask(stage, id) ? inputs[0] : graph_.add_copy(node, inputs);
    });
    stream_ = values[stage.outputs().at(0).node];
    for (const auto& [name, node] : Span<const GraphOutput>(stage.outputs()).subspan(1)) add_output(name, values[node]);
  }

  void add_output(const std::string& name, Value rows) {
    graph_.add_output(name, encoded_as(rows, reshape(rows, {1, tokens_, rows.shape()[-1]})));
  }

  Value add_input(const Node& like, const std::string& name, const Shape& shape, const Encoding& encoding) {
    return as_port(like.port, graph_.add_input(name, {like.type.dtype, shape}, encoding));
  }

  Value shared_input(const Node& node, const Shape& shape) {
    Value& shared = shared_inputs_[node.name];
    return shared ? shared : shared = add_input(node, node.name, shape, node.encoding);
  }

  Value input_for(const Node& node) {
    const Shape& shape = node.type.shape;
    if (node.port == PortRole::kTokens) return add_input(node, node.name, {1, tokens_}, {});
    if (shape.rank() != 4 || shape.count() == 0) fail("a decoder's stage has the malformed input '{}'", node.name);
    if (node.port == PortRole::kStream || node.port == PortRole::kEmbeddings) {
      if (stream_) return stream_;
      const Value stream = add_input(node, node.port == PortRole::kStream ? stream_name() : node.name,
                                     {1, tokens_, shape[3]}, node.encoding);
      return encoded_as(stream, reshape(stream, shape.with(2, tokens_)));
    }
    if (!is_mask(node.port)) return shared_input(node, shape.with(2, tokens_));
    Value& shared = shared_inputs_[node.name];
    if (shared) return shared;
    const Value mask = add_input(node, node.name, {1, 1, tokens_, context_}, mask_encoding_);
    return shared = encoded_as(mask, concat(std::vector(std::max<int64_t>(shape[2] / shape[3], 1), mask), 2));
  }

  Value after_the_past(Value fresh, bool keys) {
    const std::string name = fmt::format("{}{}", keys ? npu_tensor::kKeys : npu_tensor::kValues, number_ - 1);
    graph_.add_output(name + std::string(npu_tensor::kOut), fresh);
    if (tokens_ == context_) return fresh;
    const int axis = keys ? 3 : 2;
    const Type type{DType::kF32, fresh.shape().with(axis, context_ - tokens_)};
    return encoded_as(
        fresh,
        concat({graph_.add_input(name + std::string(npu_tensor::kIn), type, fresh.node().encoding), fresh}, axis));
  }

  Span<const Graph> stages_;
  int64_t tokens_, context_;
  Encoding mask_encoding_;
  Graph graph_;
  size_t number_ = 0;
  Value stream_;
  std::map<std::string, Value> shared_inputs_;
};

}  // namespace

Value encoded_as(Value like, Value value) {
  value.node().encoding = like.node().encoding;
  return value;
}

Graph join_stages(Span<const Graph> stages, size_t first, size_t end, int64_t tokens, int64_t context) {
  return Joiner(stages, tokens, context).join(first, end);
}

uint64_t weight_bytes(Span<const Graph> stages) {
  uint64_t bytes = 0;
  for (const Graph& stage : stages) {
    for (NodeId id = 0; id < stage.size(); ++id) bytes += stage[id].stored.bytes().size();
  }
  return bytes;
}

std::vector<int32_t> split_stages(Span<const Graph> stages, uint64_t most_bytes) {
  const auto head = static_cast<int32_t>(stages.size() - 1);
  uint64_t left = weight_bytes(stages.first(head)), held = 0;
  std::vector<int32_t> ends;
  for (int32_t index = 0; index < head; ++index) {
    const uint64_t bytes = weight_bytes(stages.subspan(index, 1));
    const uint64_t even_share = left / std::max<uint64_t>(ceil_div(left, std::max<uint64_t>(most_bytes, 1)), 1);
    if (index > 1 && (held + bytes > most_bytes || held + bytes / 2 > even_share))
      ends.push_back(index), left -= std::exchange(held, 0);
    held += bytes;
  }
  ends.insert(ends.end(), {head, head + 1});
  return ends;
}

uint64_t cache_bytes_per_token(Span<const Graph> stages) {
  const Graph step = join_stages(stages, 0, stages.size(), 1, 1);
  uint64_t bytes = 0;
  for (const auto& [name, node] : step.outputs()) {
    if (name.ends_with(npu_tensor::kOut)) bytes += step[node].type.count() * size_of(stored_dtype(step[node]));
  }
  return bytes;
}

}  // namespace hexport::htp
