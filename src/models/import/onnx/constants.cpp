#include "models/import/onnx/constants.h"

#include "compiler/ir/interpreter.h"
#include "core/ops/attention.h"
#include "core/ops/choose.h"
#include "core/ops/conv.h"
#include "core/ops/fourier.h"
#include "core/ops/layout.h"
#include "core/ops/pool.h"
#include "core/ops/product.h"
#include "core/ops/reduce.h"
#include "core/ops/sample.h"
#include "models/import/onnx/bad_model.h"
#include "support/common/collect.h"
#include "support/common/fuzzing.h"
#include "support/common/text.h"

namespace hexport::onnx {
namespace {

/// An attention mask for 8192 tokens, which is the largest thing that models compute from nothing.
constexpr int64_t kMaxComputedElements = work_limit(int64_t{1} << 26);

/// For all constants together: a few of the largest, a few seconds of arithmetic, and beyond those a few steps on each
/// weight (dequantize, scale, transpose).
constexpr uint64_t kBytesAllowance = work_limit(int64_t{1} << 31);
constexpr uint64_t kWorkAllowance = work_limit(int64_t{1} << 32);
constexpr uint64_t kStepsPerWeight = 12;

int64_t work_per_element(Value value) {
  if (value.is<MatMul>() || value.is<Linear>()) return value.input(0).shape()[-1];
  if (value.is<Conv>()) return value.input(1).shape().count_after(0);
  if (value.is<Attention>()) return value.input(1).shape().count_after(0);
  if (value.is<Fourier>()) return 64 * value.shape()[-2];  // Its reference takes a sine for each term.
  if (value.is<Suppress>()) return value.shape()[-1];
  if (value.is<RoiAlign>()) return RoiAlign::kMostSamples * RoiAlign::kMostSamples;
  if (value.is<Reduce>()) return value.input(0).shape().count() / std::max<int64_t>(value.shape().count(), 1);
  const std::optional<Pool> pool = value.as<Pool>();
  return pool ? pool->kernel.count() : 1;
}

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
  if (holder_of_nibbles(tensor.element_type) != DType::kNone) nibbles_.insert(value.id());
  float_bytes_ += value.type().count() * sizeof(float);
  return value;
}

void Constants::fold() {
  const auto is_known = [&](NodeId id) { return id == kNoNode || graph_.value(id).is_constant(); };
  for (; unfolded_ < graph_.size(); ++unfolded_) {
    const Value value = graph_.value(unfolded_);
    Node& node = value.node();
    const bool folds = node.op && node.op.kind().reference != nullptr && std::ranges::all_of(node.inputs, is_known);
    if (folds || value.is_constant()) charge(value);
    if (folds && node.op.has(kStaysInRange) && nibbles_.contains(node.inputs[0])) nibbles_.insert(unfolded_);
    if (folds) fold(node);
  }
}

void Constants::skip_unfolded() {
  for (; unfolded_ < graph_.size(); ++unfolded_) {
    if (const Value value = graph_.value(unfolded_); value.is_constant()) charge(value);
  }
}

Tensor Constants::read(Value constant) {
  spend(0, constant.type().count(), constant);
  return constant.tensor();
}

void Constants::charge(Value constant) {
  const Type& type = constant.type();
  if (constant.op() && type.count() * sizeof(float) > float_bytes_) check_computed_size(type);
  spend(type.bytes(), saturating_multiply(type.count(), work_per_element(constant)), constant);
}

void Constants::spend(uint64_t bytes, uint64_t work, Value constant) {
  spent_bytes_ += bytes;
  spent_work_ += work;
  if (spent_bytes_ > kBytesAllowance + kStepsPerWeight * float_bytes_)
    throw BadModel(fmt::format("its computed constants exceed the limit of 2 GiB at '{}'", constant.node().name));
  if (spent_work_ > kWorkAllowance + kStepsPerWeight * float_bytes_)
    throw BadModel(
        fmt::format("computing its constants exceeds the limit of 2^32 operations at '{}'", constant.node().name));
}

void Constants::fold(Node& node) {
  if (node.op.is<Reshape>() && !graph_[node.inputs[0]].encoding) {
    node.stored = graph_[node.inputs[0]].stored.reshaped(node.type.shape);
  } else {
    const auto inputs = collect(node.inputs, [&](NodeId id) { return id == kNoNode ? Tensor() : graph_[id].tensor(); });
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
