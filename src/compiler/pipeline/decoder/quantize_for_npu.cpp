#include "compiler/pipeline/decoder/quantize_for_npu.h"

#include <numeric>

#include "compiler/decoder/activations.h"
#include "compiler/pipeline/decoder/npu_room.h"
#include "compiler/quant/gptq.h"
#include "compiler/quant/transforms/transform.h"
#include "compiler/simulator/simulated_decoder.h"
#include "compiler/targets/htp/decoder/legalize_stage.h"
#include "compiler/targets/htp/quantize.h"
#include "compiler/targets/htp/simulate.h"
#include "runtime/generation/npu_tensors.h"

namespace hexport {
namespace {

bool has_embeddings(const Excerpts& text) {
  return std::ranges::any_of(text,
                             [](const Sequence& one) { return std::ranges::any_of(one, &Position::is_embedded); });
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
  StageQuantizer(const DecoderModel& model, const NpuDecoderChoices& choices, const qnn::Chip& chip,
                 BundleLanguageModel& compiled, const Machine& machine)
      : source_(model, true, machine), choices_(choices), chip_(chip), compiled_(compiled), machine_(machine) {
    compiled.stages.clear();
    compiled.room = {choices.room.rank};
  }

  void add_lookup(const Excerpts& text) {
    const Tensor table = source_.embedding();
    const Graph lookup = htp::embedding_stage(table, std::ssize(text.front()));
    compiled_.stages.push_back(htp::quantize(lookup, {.precisions = std::vector(lookup.size(), htp::kW8A16)}, chip_));
    compiled_.limits.width = 0;
    activations_.emplace(table, text);
  }

  void add_entrance(const Excerpts& text) {
    compiled_.embedding = source_.model().embedding;
    activations_.emplace(compiled_.embedding, text);
    const Encoding encoding = fit_encoding(range_of_embeddings(text), DType::kU16);
    compiled_.limits.lowest = range_of(encoding).low;
    compiled_.limits.highest = range_of(encoding).high;
    const Dataset data = add(source_.entrance(activations_->tokens()), encoding, htp::kW8A16);
    Graph& stage = compiled_.stages.back();
    stage[stage.inputs()[0]].name = npu_tensor::kEmbeddings;
    advance(data);
  }

  void add_block(size_t index) {
    Block block = source_.block(index, activations_->tokens());
    if (const std::vector<float> apart = outlier_neurons(block.graph); !apart.empty())
      block = source_.block(index, activations_->tokens(), apart);
    const Dataset data = add(block.graph, stream_encoding(), choices_.blocks);
    NpuRoom room(compiled_.stages.back(), choices_.room.choose(std::move(block.sites)));
    advance(data, std::bind_front(&NpuRoom::observe, &room));
    compiled_.stages.back() = std::move(room).finish(compiled_.room);
  }

  void add_head() { add(source_.head(activations_->tokens()), stream_encoding(), htp::kW8A16); }

 private:
  /// That of all tokens, and of the embeddings seen, with headroom for others.
  Range range_of_embeddings(const Excerpts& text) const {
    constexpr float kEmbeddingHeadroom = 1.25f;
    Range range;
    for (const Sequence& excerpt : text) range.include(embed(compiled_.embedding, excerpt).values());
    range = {range.low * kEmbeddingHeadroom, range.high * kEmbeddingHeadroom};
    range.include(compiled_.embedding.to(DType::kF32).values());
    return range;
  }

  /// A few neurons give the first token its huge activations, and would set the range for all the others.
  std::vector<float> outlier_neurons(const Graph& block) {
    constexpr size_t kSamples = 4;
    const Dataset data = activations_->inputs(block[block.inputs()[0]].type.shape,
                                              opening_positions(source_.model().rope, activations_->tokens()));
    const Statistics seen = gather_statistics(block, spread(data, kSamples), machine_, {.outliers = true}, quiet_);
    Sites sites = kSplitNeurons.plan(block, seen);
    if (sites.empty()) return {};
    auto& [layer, moved] = *sites.begin();
    round_up_to_blocks(moved, seen[block[layer].inputs[0]].channel_peaks);
    return moved;
  }

  Encoding stream_encoding() const {
    const Graph& before = compiled_.stages.back();
    return before[before.outputs()[0].node].encoding;
  }

  /// Returns what it was calibrated on.
  Dataset add(const Graph& stage, const Encoding& stream, const htp::Precision& precision) {
    const Graph legal = htp::legalize_stage(stage, stream);
    std::vector<Tensor> others;
    for (const NodeId id : std::span(legal.inputs()).subspan(1))
      others.push_back(opening_input(legal[id], source_.model().rope, activations_->tokens()));
    Dataset data = activations_->inputs(legal[legal.inputs()[0]].type.shape, others);
    const ExtraStatistics wanted{.histograms = choices_.narrow_cache, .covariances = true, .shrinks_giants = true};
    Statistics seen = gather_statistics(legal, data, machine_, wanted, quiet_);
    if (choices_.room.rank > 0) leave_headroom(legal, seen);
    const auto round = [&](NodeId layer, const WeightGrid& grid) { return round_layer(legal, layer, grid, seen); };
    const htp::Choices choices{fit_ranges(legal, seen), std::vector(legal.size(), precision), round,
                               choices_.narrow_cache};
    compiled_.stages.push_back(htp::quantize(legal, choices, chip_));
    return data;
  }

  void advance(const Dataset& data, const Observer& observe = {}) {
    activations_->advance(
        data, [&](const auto& inputs) { return htp::simulate(compiled_.stages.back(), inputs, machine_, observe)[0]; });
  }

  Stages source_;
  const NpuDecoderChoices& choices_;
  const qnn::Chip& chip_;
  BundleLanguageModel& compiled_;
  const Machine& machine_;
  Reporter quiet_;
  std::optional<Activations> activations_;
};

}  // namespace

void quantize_for_npu(const DecoderModel& model, const Excerpts& text, const NpuDecoderChoices& choices,
                      const qnn::Chip& chip, BundleLanguageModel& compiled, const Machine& machine,
                      Reporter& reporter) {
  const size_t blocks = model.blocks.size();
  StageQuantizer quantizer(model, choices, chip, compiled, machine);
  has_embeddings(text) ? quantizer.add_entrance(text) : quantizer.add_lookup(text);
  for (size_t index = 0; index < blocks; ++index) {
    reporter.progress("quantizing blocks", index, blocks, Reporter::Unit::kItems);
    quantizer.add_block(index);
  }
  reporter.progress("quantizing blocks", blocks, blocks, Reporter::Unit::kItems);
  quantizer.add_head();
}

}  // namespace hexport
