#pragma once

#include "compiler/bundle/bundle_writer.h"
#include "compiler/ir/interpreter.h"
#include "runtime/generation/loaded_model.h"

namespace hexport {

/// A decoder that keeps only the positions, and takes them all through its stages again each time: too slow to generate
/// much, but plainly right.
class RerunningDecoder final : public Decoder {
 public:
  /// The source model as it is, by the interpreter. Both are borrowed.
  RerunningDecoder(const Model& model, const Machine& machine);

  /// Quantized stages, by the simulator.
  RerunningDecoder(const BundleLanguageModel& model, const std::shared_ptr<const Machine>& machine);

  /// The logits after each of the last `rows` positions, which RoPE turns by these angles.
  Tensor rerun(Span<const Position> positions, const RopeAngles& angles, int64_t rows) const;

 private:
  void run(Span<const Position> positions, int64_t rows, const OnLogits& on_logits) override;
  std::vector<Tensor> inputs_for(const Graph& stage, const Tensor& given, const RopeAngles& angles) const;

  RopeSettings rope_;
  Tensor embedding_;  // Absent if the first stage takes tokens.
  size_t stages_;
  std::function<Tensor(size_t stage, const Tensor& given, const RopeAngles&)> run_stage_;
};

/// A bundle's language model in the simulator, with its encoder.
LoadedModel load_simulated(const BundleFile& file, const DecoderOptions& options);

}  // namespace hexport
