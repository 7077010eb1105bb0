#pragma once

#include <unordered_map>
#include <unordered_set>

#include "compiler/ir/graph.h"
#include "models/import/onnx/tensors.h"

namespace hexport::onnx {

/// Fails if a constant that is computed, not stored, would be absurdly large.
void check_computed_size(const Type& type);

/// Weights as a DequantizeLinear had them.
struct QuantizedWeights {
  Tensor codes;
  Encoding encoding;
  int64_t axis = 0;  ///< That of the scales, if there are several.

  QuantizedWeights transposed(const Dims& order) const;
};

/// All that is known while importing: the file's tensors, and whatever is computed from them alone.
class Constants {
 public:
  Constants(const Model& model, Graph& graph) : graph_(graph), reader_(model) {}

  Value load(const TensorProto& tensor);

  /// Turns each op that was added since the last call, and reads only constants, into a constant.
  void fold();

  /// Leaves alone the ops that an operator added before it failed. Its constants count against the limits.
  void skip_unfolded();

  /// A constant's elements, for an operator that goes through them.
  Tensor read(Value constant);

  /// Notes the codes behind a float constant, for an operator that can keep them.
  void remember(Value weights, QuantizedWeights quantized) { quantized_[weights.id()] = std::move(quantized); }
  const QuantizedWeights* quantized(Value weights) const;

  /// Whether the file has it in 4 bits.
  bool has_nibbles(Value constant) const { return nibbles_.contains(constant.id()); }

  /// For codes that an operator has unpacked from fewer bytes.
  void count_as_weights(int64_t count) { float_bytes_ += count * sizeof(float); }

  /// What the loaded tensors take as f32.
  uint64_t float_bytes() const { return float_bytes_; }

 private:
  /// Counts a constant, or an op that is about to become one, against the limits.
  void charge(Value constant);
  void spend(uint64_t bytes, uint64_t work, Value constant);
  void fold(Node& node);

  Graph& graph_;
  TensorReader reader_;
  std::unordered_map<const TensorProto*, Value> loaded_;
  std::unordered_map<NodeId, QuantizedWeights> quantized_;
  std::unordered_set<NodeId> nibbles_;
  NodeId unfolded_ = 0;
  uint64_t float_bytes_ = 0;
  uint64_t spent_bytes_ = 0;
  uint64_t spent_work_ = 0;
};

}  // namespace hexport::onnx
