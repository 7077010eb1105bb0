#include "compiler/decoder/stages.h"

#include "compiler/ir/build.h"
#include "compiler/ir/rewrite.h"
#include "compiler/ir/tensors.h"
#include "compiler/quant/transforms/transform.h"
#include "core/ops/layout.h"
#include "runtime/generation/decoder.h"
#include "runtime/generation/npu_tensors.h"
#include "support/common/failure.h"
#include "support/common/text.h"

namespace hexport {
namespace {

/// [1, 1, copies * n, n], which lets each token see itself and those before it, up to `window` in all.
Tensor causal_mask(const Shape& shape, int64_t window) {
  constexpr float kMasked = -1e7f;  // Below any score. The mask's encoding will reach only as far as the scores need.
  Tensor mask = Tensor::filled(shape, kMasked);
  for (int64_t row = 0, tokens = shape[-1]; row < shape.rows(); ++row) {
    const int64_t end = row % tokens + 1, seen = std::min(end, window);
    std::fill_n(mask.writable().data() + row * tokens + end - seen, seen, 0.0f);
  }
  return mask;
}

const Tensor& table_for(PortRole role, const RopeAngles& angles) {
  if (role == PortRole::kCos || role == PortRole::kSin) return role == PortRole::kCos ? angles.cos : angles.sin;
  return role == PortRole::kLocalCos ? angles.local_cos : angles.local_sin;
}

}  // namespace

Graph take_stage(const Graph& stage, int64_t tokens, const Machine& machine) {
  drop_mapped_pages();  // Those of the stages before.
  const Graph resized = translate(stage, [&](Graph& into, NodeId id, const std::vector<Value>& inputs) {
    Node node = stage[id];
    if (node.role == Node::Role::kInput && node.type.rank() > 1)
      node.type.shape[is_rope_table(node.port) ? 0 : 1] = tokens;
    return into.add_copy(node, inputs);
  });
  return fold_weights(resized, machine);
}

void put_on_disk(Graph& stage, const Path& beside) {
  for (NodeId id = 0; id < stage.size(); ++id) {
    if (Tensor& stored = stage[id].stored; stored.present())
      stored = {stored.type(), kept_on_disk(stored.bytes().span(), beside)};
  }
}

Graph entrance_stage(int64_t width, int64_t tokens) {
  Graph stage;
  const Value embeddings =
      as_port(PortRole::kEmbeddings, stage.add_input("embeddings", {DType::kF32, {1, tokens, width}}));
  stage.set_scope("embed_tokens");
  stage.add_output("x", as_port(PortRole::kStream, linear(embeddings, stage.add_constant(identity_matrix(width)))));
  return stage;
}

bool has_tied_head(const Model& model) {
  const Graph& head = model.stages().back();
  const Node& layer = head[head.outputs()[0].node];
  return head[layer.inputs[1]].stored.bytes().data() == model.embedding().bytes().data();
}

void add_head_input(Graph& head) {
  const Value read = head.value(head.outputs()[0].node).input(0);
  const std::string name(npu_tensor::kHeadInput);
  head.set_scope(name);
  head.add_output(name, linear(read, head.add_constant(identity_matrix(read.shape()[-1]))));
}

std::vector<Tensor> opening_inputs(const Graph& stage, const Tensor& given, const RopeAngles& angles) {
  const auto input_for = [&](PortRole role, const Type& type) {
    if (is_mask(role)) return causal_mask(type.shape, role == PortRole::kMask ? kMaxContext : angles.window);
    if (role == PortRole::kData || role == PortRole::kPast) return zeros(type);
    if (!is_rope_table(role)) {
      if (given.count() != type.count()) fail("a stage takes {}, not {}", to_string(type), to_string(given.type()));
      return given.reshaped(type.shape);
    }
    return evaluate(Slice{1, 0, type.shape[-1]}, {table_for(role, angles)}).reshaped(type.shape);
  };
  std::vector<Tensor> inputs;
  for (const NodeId id : stage.inputs()) inputs.push_back(input_for(stage[id].port, stage[id].type));
  return inputs;
}

Activations::Activations(const Tensor& embedding, const RopeSettings& rope, const Excerpts& excerpts, int64_t context) {
  const int64_t tokens = std::ssize(excerpts.front()), last_start = std::max<int64_t>(context - tokens, 0);
  for (int64_t index = 0; const Sequence& excerpt : excerpts) {
    angles_.emplace_back(rope, last_start * index++ / std::max<int64_t>(std::ssize(excerpts) - 1, 1), tokens, 2);
    streams_.push_back(embed(embedding, excerpt));
  }
}

Dataset Activations::inputs(const Graph& stage) const {
  return {streams_.size(), [&](size_t index) { return opening_inputs(stage, streams_[index], angles_[index]); }};
}

void Activations::advance(const Graph& stage, const std::function<Tensor(const std::vector<Tensor>&)>& run) {
  for (size_t index = 0; index < streams_.size(); ++index) streams_[index] = run(inputs(stage).load(index));
}

}  // namespace hexport
