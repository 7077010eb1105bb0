#include "compiler/pipeline/decoder/quantize_stage.h"

#include <numeric>

#include "compiler/decoder/stages.h"
#include "compiler/pipeline/decoder/npu_room.h"
#include "compiler/quant/transforms/transform.h"
#include "compiler/targets/htp/decoder/legalize_stage.h"
#include "compiler/targets/htp/quantize.h"
#include "compiler/targets/htp/simulate.h"
#include "support/common/failure.h"

namespace hexport {
namespace {

/// Moves the next largest neurons too, up to a whole block of 4-bit weights, so that the main branch can have those.
void round_up_to_blocks(std::vector<float>& moved, const std::vector<float>& peaks) {
  std::vector<size_t> by_peak(peaks.size());
  std::iota(by_peak.begin(), by_peak.end(), 0);
  std::ranges::stable_sort(by_peak, std::greater(), [&](size_t neuron) { return peaks[neuron]; });
  const auto count = round_up<size_t>(std::ranges::count(moved, 1), htp::kWeightBlock);
  for (size_t rank = 0; rank < count && count < peaks.size(); ++rank) moved[by_peak[rank]] = 1;
}

/// The host takes about as long to score the likeliest tokens again as the NPU takes to read half of so many weights.
bool has_rough_head(const Model& model, const NpuMix& mix) {
  constexpr int64_t kLeastWeights = 1 << 26;
  const Tensor& table = model.embedding();
  return mix.usual.four_bits && has_tied_head(model) && table.count() >= kLeastWeights &&
         htp::may_have_4_bits(table.shape());
}

/// It cannot if a norm writes to it, as in Gemma. All blocks are alike in that.
bool stream_can_turn(const NpuDecoderJob& job) {
  return !kRotateStream.plan(take_stage(job.model.stages()[1], 1, job.machine), {}).empty();
}

class StageQuantizer {
 public:
  StageQuantizer(const NpuDecoderJob& job, const NpuMix& mix, Streams& streams)
      : job_(job), mix_(mix), streams_(streams), machine_(job.machine) {}

  QuantizedStage quantize(size_t index, const Encoding& stream) && {
    const Model& model = job_.model;
    const int64_t tokens = streams_.exact.tokens();
    if (index == 0) {
      take(entrance_stage(model.width(), tokens));
      round(stream, {htp::kW8A16});
    } else if (index + 1 < model.stages().size()) {
      quantize_block(take_stage(model.stages()[index], tokens, machine_), stream);
    } else {
      quantize_head(take_stage(model.stages()[index], tokens, machine_), stream);
    }
    return {std::move(result_), std::move(error_shares_)};
  }

 private:
  void quantize_block(Graph block, const Encoding& stream) {
    constexpr size_t kSamples = 4;
    sites_ = job_.room.choose(sites_of(block));
    take(std::move(block));
    const bool evens_cache = mix_.narrow_cache && job_.room.rank == 0;  // An adapter would not follow that.
    const auto look = [&](ExtraStatistics wanted) {
      return gather_statistics(stage_, spread(streams_.exact.inputs(stage_), kSamples), machine_, wanted, quiet_);
    };
    if (evens_cache) transform(kEvenOutCache, kEvenOutCache.plan(stage_, look({.moments = true})));
    split_off_outliers(look({.outliers = true}));

    const Activations before = streams_.rounded;
    round(stream, mix_);
    if (job_.room.rank == 0) return;
    const Graph& quantized = result_.stages[0];
    NpuRoom room(quantized, std::move(sites_));
    const Dataset samples = before.inputs(quantized);
    for (size_t sample = 0; sample < samples.size; ++sample)
      htp::simulate(quantized, samples.load(sample), machine_, std::bind_front(&NpuRoom::observe, &room));
    result_.room = {job_.room.rank};
    result_.stages[0] = std::move(room).finish(result_.room);
  }

  void quantize_head(Graph head, const Encoding& stream) {
    NpuMix mix{htp::kW8A16};
    if (has_rough_head(job_.model, mix_)) {
      mix.layers[head[head.outputs()[0].node].name] = htp::kW4A16;
      add_head_input(head);
    }
    take(std::move(head));
    round(stream, mix);
  }

  /// Hadamard matrices spread the outliers of the stream, and of each head's values, over all channels. Every stage
  /// gets the same ones, so they still agree.
  void take(Graph stage) {
    stage_ = std::move(stage);
    if (stream_can_turn(job_) && !transform(kRotateStream, kRotateStream.plan(stage_, {})))
      fail("the blocks of {} differ in how they use the residual stream", job_.model.name);
    transform(kRotateHeads, kRotateHeads.plan(stage_, {}));
  }

  bool transform(const Transform& how, const Sites& sites) {
    if (sites.empty()) return false;
    Graph transformed = how.apply(std::exchange(stage_, {}), sites);
    follow_bases(transformed, sites_);
    stage_ = fold_weights(std::move(transformed), machine_);
    result_.recipes[0].push_back({std::string(how.name), sites});
    return true;
  }

  /// A few neurons give the first token its huge activations, and would set the range for all the others.
  void split_off_outliers(const Statistics& seen) {
    Sites sites = kSplitNeurons.plan(stage_, seen);
    for (auto& [layer, moved] : sites) round_up_to_blocks(moved, seen[stage_[layer].inputs[0]].channel_peaks);
    transform(kSplitNeurons, sites);
  }

  void round(const Encoding& stream, const NpuMix& mix) {
    const Graph legal = htp::legalize_stage(std::exchange(stage_, {}), stream);
    StageRounder rounder(legal, streams_, /*refits=*/mix_.usual.four_bits, machine_);
    if (job_.room.rank > 0) leave_headroom(legal, rounder.statistics());
    htp::Choices choices{.ranges = fit_ranges(legal, rounder.statistics()),
                         .refit = std::bind_front(&StageRounder::refit, &rounder)};
    for (NodeId id = 0; id < legal.size(); ++id) choices.precisions.push_back(mix.of(legal[id]));
    choices.round = [&](NodeId layer, const WeightGrid& grid) {
      RoundedLayer rounded = rounder.round(layer, grid);
      error_shares_.push_back(rounded.error_share);
      return rounded;
    };
    result_.stages = {htp::quantize(legal, choices, job_.chip)};
    rounder.finish();
  }

  const NpuDecoderJob& job_;
  const NpuMix& mix_;
  Streams& streams_;
  const Machine& machine_;
  Reporter quiet_;
  Graph stage_;  // In float.
  std::vector<AdapterSite> sites_;
  std::vector<float> error_shares_;
  BundleLanguageModel result_{.limits = {1, 1}, .recipes = std::vector<Recipe>(1)};
};

}  // namespace

QuantizedStage quantize_stage(const NpuDecoderJob& job, const NpuMix& mix, size_t index, const Encoding& stream,
                              Streams& streams) {
  return StageQuantizer(job, mix, streams).quantize(index, stream);
}

}  // namespace hexport
