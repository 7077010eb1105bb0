#include "compiler/decoder/quantize_for_npu.h"

#include <numeric>

#include "decoder/activations.h"
#include "decoder/rerunning_decoder.h"
#include "quant/gptq.h"
#include "quant/transforms/transform.h"
#include "targets/htp/decoder/join_stages.h"
#include "targets/htp/decoder/legalize_stage.h"
#include "targets/htp/quantize.h"
#include "targets/htp/simulate.h"
#include "text/npu_tensors.h"

namespace hexport {
namespace {

/// What a stage, or several joined, takes after its first input for tokens that start a text.
std::vector<Tensor> opening_inputs(const Graph& graph, const RopeSettings& rope, int64_t tokens) {
  const RopeAngles angles(rope, 0, tokens, 1);
  std::vector<Tensor> inputs;
  for (const NodeId id : std::span(graph.inputs()).subspan(1)) {
    const Node& input = graph[id];
    inputs.push_back(input.name == npu_tensor::kMask
                         ? htp::causal_mask(tokens, input.type.shape[2] / tokens)
                         : (input.name == npu_tensor::kCos ? angles.cos : angles.sin).reshaped(input.type.shape));
  }
  return inputs;
}

/// Moves the next largest neurons too, up to a whole block of 4-bit weights, so that both branches can have those.
void round_up_to_blocks(std::vector<float>& moved, const std::vector<float>& peaks) {
  std::vector<size_t> by_peak(peaks.size());
  std::iota(by_peak.begin(), by_peak.end(), 0);
  std::ranges::stable_sort(by_peak, std::greater(), [&](size_t neuron) { return peaks[neuron]; });
  const auto count = round_up<size_t>(std::ranges::count(moved, 1), htp::kW4A16.weight_block);
  for (size_t rank = 0; rank < count && count < peaks.size(); ++rank) moved[by_peak[rank]] = 1;
}

class StageQuantizer {
 public:
  StageQuantizer(const DecoderModel& model, const Excerpts& text, NpuDecoderPrecision precision, const qnn::Chip& chip,
                 const Machine& machine)
      : source_(model, true, machine), precision_(precision), chip_(chip), machine_(machine) {
    const Tensor table = source_.embedding();
    const Graph lookup = htp::embedding_stage(table, std::ssize(text.front()));
    stages_.push_back(htp::quantize(lookup, {.precisions = std::vector(lookup.size(), htp::kW8A16)}, chip));
    activations_.emplace(table, text);
  }

  void add_block(size_t index) {
    const Graph block = with_outliers_apart(source_.block(index, activations_->tokens()));
    const Dataset data = add(apply_transform(kRotateHeads, block, {}, machine_), precision_.blocks);
    activations_->advance(data, [&](const auto& inputs) { return htp::simulate(stages_.back(), inputs, machine_)[0]; });
  }

  std::vector<Graph> finish() && {
    add(source_.head(activations_->tokens()), htp::kW8A16);
    return std::move(stages_);
  }

 private:
  /// A few neurons give the first token its huge activations, and would set the range for all the others.
  Graph with_outliers_apart(const Graph& block) {
    constexpr size_t kSamples = 4;
    const Dataset data = activations_->inputs(block[block.inputs()[0]].type.shape,
                                              opening_positions(source_.model().rope, activations_->tokens()));
    const Statistics seen = gather_statistics(block, spread(data, kSamples), machine_, {.outliers = true}, quiet_);
    Sites sites = kSplitNeurons.plan(block, seen);
    for (auto& [layer, moved] : sites) round_up_to_blocks(moved, seen[block[layer].inputs[0]].channel_peaks);
    return apply_transform(kSplitNeurons, block, sites, machine_);
  }

  /// Returns what it was calibrated on.
  Dataset add(const Graph& stage, const htp::Precision& precision) {
    const Graph& before = stages_.back();
    const Graph legal = htp::legalize_stage(stage, before[before.outputs()[0].node].encoding);
    Dataset data = activations_->inputs(legal[legal.inputs()[0]].type.shape,
                                        opening_inputs(legal, source_.model().rope, activations_->tokens()));
    const Wanted wanted{.histograms = precision_.narrow_cache, .covariances = true, .shrinks_giants = true};
    const Statistics seen = gather_statistics(legal, data, machine_, wanted, quiet_);
    const auto round = [&](NodeId layer, const WeightGrid& grid) { return round_layer(legal, layer, grid, seen); };
    const htp::Choices choices{fit_ranges(legal, seen), std::vector(legal.size(), precision), round,
                               precision_.narrow_cache};
    stages_.push_back(htp::quantize(legal, choices, chip_));
    return data;
  }

  Stages source_;
  NpuDecoderPrecision precision_;
  const qnn::Chip& chip_;
  const Machine& machine_;
  Reporter quiet_;
  std::optional<Activations> activations_;
  std::vector<Graph> stages_;
};

}  // namespace

std::vector<Graph> quantize_for_npu(const DecoderModel& model, const Excerpts& text, NpuDecoderPrecision precision,
                                    const qnn::Chip& chip, const Machine& machine, Reporter& reporter) {
  const size_t blocks = model.blocks.size();
  StageQuantizer quantizer(model, text, precision, chip, machine);
  for (size_t index = 0; index < blocks; ++index) {
    reporter.progress("quantizing blocks", index, blocks, Reporter::Unit::kItems);
    quantizer.add_block(index);
  }
  reporter.progress("quantizing blocks", blocks, blocks, Reporter::Unit::kItems);
  return std::move(quantizer).finish();
}

std::unique_ptr<Decoder> simulated_decoder(std::vector<Graph> stages, const RopeSettings& rope, int64_t context,
                                           std::shared_ptr<const Machine> machine) {
  const Graph& last = stages.back();
  const int64_t vocabulary = last[last.outputs().at(0).node].type.shape[-1];
  const auto run = [stages = std::move(stages), rope, machine = std::move(machine)](Span<const Token> tokens,
                                                                                    int64_t rows) {
    const int64_t count = std::ssize(tokens);
    const Graph body = htp::join_stages(stages, 0, stages.size() - 1, count, count);
    std::vector<Tensor> inputs = opening_inputs(body, rope, count);
    inputs.insert(inputs.begin(), Tensor::of<Token>({1, count}, {tokens.begin(), tokens.end()}));
    const Tensor stream = htp::simulate(body, inputs, *machine).back();
    const Graph head = htp::join_stages(stages, stages.size() - 1, stages.size(), rows, rows);
    return htp::simulate(head, {last_rows(stream, rows)}, *machine).back();
  };
  return std::make_unique<RerunningDecoder>(context, vocabulary, run);
}

}  // namespace hexport
