#include "import/onnx/constants.h"

#include "graph/interpreter.h"
#include "import/onnx/bad_model.h"
#include "ops/layout.h"
#include "support/text.h"

namespace hexport::onnx {
namespace {

/// An attention mask for 8192 tokens, which is the largest thing that models compute from nothing.
constexpr int64_t kMaxComputedElements = int64_t{1} << 26;

/// All computed constants together: a few of the largest, and a few steps on each weight (cast, scale, transpose).
constexpr uint64_t kFoldedBytesAllowance = uint64_t{1} << 31;
constexpr uint64_t kFoldsPerWeight = 8;

}  // namespace

void check_computed_size(const Type& type) {
  check(type.validate(), to_string(type.shape));
  if (type.count() <= kMaxComputedElements) return;
  fail("it would compute a constant {}, beyond the limit of 2^26 elements\n  export the model with smaller shapes",
       to_string(type));
}

QuantizedWeights QuantizedWeights::transposed(const Dims& order) const {
  return {evaluate(Transpose{order}, {codes}), encoding, std::ranges::find(order, axis) - order.begin()};
}

Value Constants::load(const TensorProto& tensor) {
  Value& value = loaded_[&tensor];
  if (value) return value;
  value = graph_.add_constant(reader_.read(tensor));
  if (value.type().dtype != DType::kI64) float_bytes_ += value.type().count() * sizeof(float);
  return value;
}

void Constants::fold() {
  const auto is_known = [&](NodeId id) { return id == kNoNode || graph_.value(id).is_constant(); };
  for (; unfolded_ < graph_.size(); ++unfolded_) {
    Node& node = graph_[unfolded_];
    if (node.op && node.op.kind().reference != nullptr && std::ranges::all_of(node.inputs, is_known)) fold(node);
  }
}

void Constants::fold(Node& node) {
  if (node.op.is<Reshape>() && !graph_[node.inputs[0]].encoding) {
    node.stored = graph_[node.inputs[0]].stored.reshaped(node.type.shape);
  } else {
    if (node.type.count() * sizeof(float) > float_bytes_) check_computed_size(node.type);
    folded_bytes_ += node.type.bytes();
    if (folded_bytes_ > kFoldedBytesAllowance + kFoldsPerWeight * float_bytes_)
      throw BadModel(fmt::format("its computed constants exceed the limit of 2 GiB at '{}'", node.name));
    std::vector<Tensor> inputs;
    inputs.reserve(node.inputs.size());
    for (const NodeId id : node.inputs) inputs.push_back(id == kNoNode ? Tensor() : graph_[id].tensor());
    node.stored = evaluate(node.op, inputs);
  }
  node.role = Node::Role::kConstant;
  node.op = {};
  node.inputs.clear();
}

const QuantizedWeights* Constants::quantized(Value weights) const {
  const auto found = quantized_.find(weights.id());
  return found == quantized_.end() ? nullptr : &found->second;
}

}  // namespace hexport::onnx
