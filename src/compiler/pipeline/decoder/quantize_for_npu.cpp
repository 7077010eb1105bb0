#include <numeric>

#include "compiler/decoder/stages.h"
#include "compiler/pipeline/decoder/lowering.h"
#include "compiler/pipeline/decoder/npu_room.h"
#include "compiler/quant/gptq.h"
#include "compiler/quant/transforms/transform.h"
#include "compiler/targets/htp/decoder/legalize_stage.h"
#include "compiler/targets/htp/quantize.h"
#include "compiler/targets/htp/simulate.h"
#include "support/common/failure.h"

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
  StageQuantizer(const Model& model, const NpuDecoderChoices& choices, const qnn::Chip& chip,
                 BundleLanguageModel& compiled, const Machine& machine)
      : model_(model), choices_(choices), chip_(chip), compiled_(compiled), machine_(machine) {
    compiled.stages.clear();
    compiled.recipes.clear();
    compiled.room = {choices.room.rank};
  }

  void add_lookup(const Excerpts& text) {
    take(take_stage(model_.stages().front(), std::ssize(text.front()), machine_));
    activations_.emplace(stage_[stage_[stage_.outputs()[0].node].inputs[0]].stored, model_.rope, text);
    const Graph legal = htp::legalize_stage(stage_, {});
    finish(legal, {.precisions = std::vector(legal.size(), htp::kW8A16)});
    compiled_.limits.width = 0;
  }

  void add_entrance(const Excerpts& text) {
    compiled_.embedding = model_.embedding();
    activations_.emplace(compiled_.embedding, model_.rope, text);
    const Encoding encoding = fit_encoding(range_of_embeddings(text), DType::kU16);
    compiled_.limits.lowest = range_of(encoding).low;
    compiled_.limits.highest = range_of(encoding).high;
    take(entrance_stage(model_.width(), activations_->tokens()));
    quantize(encoding, htp::kW8A16);
    advance();
  }

  void add_block(const Graph& block) {
    take(take_stage(block, activations_->tokens(), machine_));
    split_off_outliers();
    quantize(stream_encoding(), choices_.blocks);
    for (AdapterSite& site : sites_) {  // Each block has made its own copy of the same few matrices.
      for (Tensor* matrix : {&site.read.rotation, &site.written.rotation})
        *matrix = rotations_.try_emplace(matrix->bytes().size(), *matrix).first->second;
    }
    NpuRoom room(compiled_.stages.back(), std::move(sites_));
    advance(std::bind_front(&NpuRoom::observe, &room));
    compiled_.stages.back() = std::move(room).finish(compiled_.room);
  }

  void add_head() {
    take(take_stage(model_.stages().back(), activations_->tokens(), machine_));
    quantize(stream_encoding(), htp::kW8A16);
  }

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

  /// Hadamard matrices spread the outliers of the stream, and of each head's values, over all channels. Every stage
  /// gets the same ones, so they still agree.
  void take(Graph stage) {
    stage_ = std::move(stage);
    compiled_.recipes.emplace_back();
    sites_ = choices_.room.choose(sites_of(stage_));
    if (!transform(kRotateStream, kRotateStream.plan(stage_, {})))
      fail("the residual stream of {} is read by more than norms, which the NPU's decoders do not allow", model_.name);
    transform(kRotateHeads, kRotateHeads.plan(stage_, {}));
  }

  bool transform(const Transform& how, const Sites& sites) {
    if (sites.empty()) return false;
    Graph transformed = how.apply(stage_, sites);
    follow_bases(transformed, sites_);
    stage_ = fold_weights(std::move(transformed), machine_);
    compiled_.recipes.back().push_back({std::string(how.name), sites});
    return true;
  }

  /// A few neurons give the first token its huge activations, and would set the range for all the others.
  void split_off_outliers() {
    constexpr size_t kSamples = 4;
    const Statistics seen =
        gather_statistics(stage_, spread(activations_->inputs(stage_), kSamples), machine_, {.outliers = true}, quiet_);
    Sites sites = kSplitNeurons.plan(stage_, seen);
    for (auto& [layer, moved] : sites) round_up_to_blocks(moved, seen[stage_[layer].inputs[0]].channel_peaks);
    transform(kSplitNeurons, sites);
  }

  Encoding stream_encoding() const {
    const Graph& before = compiled_.stages.back();
    return before[before.outputs()[0].node].encoding;
  }

  void quantize(const Encoding& stream, htp::Precision precision) {
    precision.narrow_operands = choices_.narrow_cache;
    const Graph legal = htp::legalize_stage(std::exchange(stage_, {}), stream);
    const ExtraStatistics wanted{.histograms = choices_.narrow_cache, .covariances = true, .shrinks_giants = true};
    Statistics seen = gather_statistics(legal, activations_->inputs(legal), machine_, wanted, quiet_);
    if (choices_.room.rank > 0) leave_headroom(legal, seen);
    const auto round = [&](NodeId layer, const WeightGrid& grid) { return round_layer(legal, layer, grid, seen); };
    const htp::Choices choices{fit_ranges(legal, seen), std::vector(legal.size(), precision), round};
    finish(legal, choices);
  }

  void finish(const Graph& legal, const htp::Choices& choices) {
    put_on_disk(compiled_.stages.emplace_back(htp::quantize(legal, choices, chip_)), choices_.beside);
  }

  void advance(const Observer& observe = {}) {
    const Graph& stage = compiled_.stages.back();
    activations_->advance(stage,
                          [&](const auto& inputs) { return htp::simulate(stage, inputs, machine_, observe)[0]; });
  }

  const Model& model_;
  const NpuDecoderChoices& choices_;
  const qnn::Chip& chip_;
  BundleLanguageModel& compiled_;
  const Machine& machine_;
  Reporter quiet_;
  std::optional<Activations> activations_;
  Graph stage_;  // In float.
  std::vector<AdapterSite> sites_;
  std::map<size_t, Tensor> rotations_;
};

}  // namespace

void quantize_for_npu(const Model& model, const Excerpts& text, const NpuDecoderChoices& choices, const qnn::Chip& chip,
                      BundleLanguageModel& compiled, const Machine& machine, Reporter& reporter) {
  const size_t blocks = model.stages().size() - 2;
  StageQuantizer quantizer(model, choices, chip, compiled, machine);
  has_embeddings(text) ? quantizer.add_entrance(text) : quantizer.add_lookup(text);
  for (size_t index = 0; index < blocks; ++index) {
    reporter.progress("quantizing blocks", index, blocks, Reporter::Unit::kItems);
    quantizer.add_block(model.stages()[index + 1]);
  }
  reporter.progress("quantizing blocks", blocks, blocks, Reporter::Unit::kItems);
  quantizer.add_head();
}

}  // namespace hexport
