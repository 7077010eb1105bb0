#include "compiler/pipeline/tuning/npu_quantizer.h"

#include "compiler/pipeline/tuning/npu_ranges.h"
#include "compiler/quant/gptq.h"
#include "compiler/targets/htp/legalize.h"
#include "compiler/targets/htp/simulate.h"
#include "core/ops/elementwise.h"
#include "support/common/failure.h"

namespace hexport {
namespace {

/// Not for the referee to weigh: without it there is no answer at all.
void avoid_overflow(const Referee& referee, Transformed& model) {
  Reporter quiet;
  const Statistics seen =
      gather_statistics(model.graph, referee.few(referee.fitting()), referee.machine(), {.outliers = true}, quiet);
  Sites sites = kFitHalf.plan(model.graph, seen);
  if (sites.empty()) return;
  model.graph = apply_transform(kFitHalf, model.graph, sites, referee.machine());
  model.recipe.push_back({std::string(kFitHalf.name), std::move(sites)});
}

}  // namespace

NpuQuantizer::NpuQuantizer(const Referee& referee, const Design& design, const qnn::Chip& chip, bool may_narrow,
                           Reporter& reporter)
    : referee_(referee), chip_(chip), formulation_(design.formulation) {
  const htp::Precision& precision = design.mix.base;
  // Floating point has no use for even ranges, but it too loses digits to a large offset.
  const bool half = precision.activations == DType::kF16;
  const auto candidates =
      half ? std::vector{&kCentreKeys}
           : std::vector{&kSplitNeurons, &kFoldNorms,   &kRotateStream, &kScaleTokens,     &kCentreKeys,
                         &kCentreValues, &kRotateHeads, &kEvenOutKeys,  &kEqualizeChannels};
  const std::vector for_unlike_parts{&kPrepareOnHost, &kSplitJoins, &kStandardizeInputs, &kFinishOnHost};
  // A layer that will keep its 16 bits in the end can have an error that hides most gains. So the risky kinds come
  // second.
  htp::Mix safe = design.mix;
  const bool takes_risks =
      std::erase_if(safe.narrowed, [](const auto& each) { return each.first->usual_from > 0; }) > 0;
  const auto trial_in = [&](const htp::Mix& mix) -> Trial {
    return [&](const Graph& graph) { return trial(graph, mix); };
  };
  Transformed model = choose_transforms(referee, candidates, for_unlike_parts, trial_in(safe),
                                        takes_risks ? trial_in(design.mix) : nullptr, reporter);
  if (half) avoid_overflow(referee, model);
  legal_ = htp::legalize(std::move(model.graph), formulation_);
  recipe_ = std::move(model.recipe);
  const ExtraStatistics wanted{.histograms = precision.activations == DType::kU8 || may_narrow,
                               .covariances = precision.weights == DType::kI8};
  statistics_ = gather_statistics(legal_, referee.fitting(), referee.machine(), wanted, reporter);
  const auto loss_with = [&](const FittedRanges& ranges) {
    ranges_ = ranges;
    return score_at_a_glance(quantize(htp::Mix{precision})).loss();
  };
  ranges_ = precision.activations == DType::kU16
                ? fit_roomy_npu_ranges(referee, legal_, statistics_, precision, loss_with)
                : fit_npu_ranges(referee, legal_, statistics_, precision);
}

bool NpuQuantizer::has_growing_exponential() const {
  for (NodeId id = 0; id < legal_.size(); ++id) {
    const Node& node = legal_[id];
    if (node.op == Op(Unary{Unary::Function::kExp}) && !node.on_host && statistics_[node.inputs[0]].range.high > 1)
      return true;
  }
  return false;
}

double NpuQuantizer::trial(const Graph& graph, const htp::Mix& mix) const {
  const htp::Precision& precision = mix.base;
  Reporter quiet;
  Transformed model{graph};
  if (precision.activations == DType::kF16) avoid_overflow(referee_, model);
  const Graph legal = htp::legalize(std::move(model.graph), formulation_);
  const ExtraStatistics wanted{.histograms = precision.activations == DType::kU8 || !mix.narrowed.empty()};
  const Statistics seen = gather_statistics(legal, referee_.few(referee_.fitting()), referee_.machine(), wanted, quiet);
  const htp::Choices choices{fit_npu_ranges(referee_, legal, seen, precision), mix.precisions_for(legal)};
  try {
    return score_on_few(htp::quantize(legal, choices, chip_)).loss();
  } catch (const Failure&) {  // It has a value that no encoding holds, which a transform may yet give to the host.
    return HUGE_VAL;
  }
}

Tuned NpuQuantizer::tune(const std::vector<htp::Precision>& precisions, std::string name) {
  Tuned tuned{quantize(precisions), legal_, recipe_, std::move(name)};
  tuned.score = score(tuned.graph);
  tuned.formulation = formulation_;
  return tuned;
}

Tuned NpuQuantizer::tune(const htp::Mix& mix) {
  const bool mixed =
      std::ranges::any_of(mix.narrowed, [&](const auto& each) { return each.first->precision.name != mix.base.name; });
  Tuned tuned = tune(mix.precisions_for(legal_), std::string(mix.base.name) + (mixed ? " with parts in w8a8" : ""));
  tuned.mixed = mixed;
  tuned.narrowed = mix.in_words();
  return tuned;
}

Graph NpuQuantizer::quantize(const std::vector<htp::Precision>& precisions) {
  const auto rounder = [this](NodeId layer, const WeightGrid& grid) { return round(layer, grid); };
  return htp::quantize(legal_, {.ranges = ranges_, .precisions = precisions, .round = rounder, .guards_inputs = true},
                       chip_);
}

RoundedLayer NpuQuantizer::round(NodeId layer, const WeightGrid& grid) {
  if (grid.encoding.dtype != DType::kI8) return round_layer(legal_, layer, grid, statistics_);  // Too quick to keep.
  RoundedLayer& rounded = rounded_[layer];
  if (rounded.encoding != grid.encoding) rounded = round_layer(legal_, layer, grid, statistics_);
  return rounded;
}

Referee::Runner NpuQuantizer::simulator_of(const Graph& quantized) const {
  return [&](const std::vector<Tensor>& inputs) { return htp::simulate(quantized, inputs, referee_.machine()); };
}

}  // namespace hexport
