#include "compiler/pipeline/tuning/npu_ranges.h"

#include "compiler/ir/edges.h"
#include "compiler/ir/outputs.h"
#include "compiler/pipeline/tuning/choices.h"
#include "compiler/quant/masks.h"
#include "compiler/quant/stretch.h"
#include "compiler/targets/htp/placement.h"

namespace hexport {
namespace {

constexpr float kAmpleHeadroom = 4, kMostHeadroom = 16;

/// In 16 bits. Pixels cannot outgrow their range. Other inputs are taken at half as much again, and may be multiplied.
/// Whoever asks for 16-bit weights wants the bits for accuracy.
float least_headroom(const Referee& referee, const htp::Precision& precision) {
  return referee.model().preprocessing || precision.weights == DType::kI16 ? kHeadroom : 1.5f * 1.5f;
}

/// The product of two inputs should still fit. A few samples say little of how large the next will be.
float room_at_entrance(const Referee& referee, float headroom) {
  return std::clamp(std::sqrt(headroom), kHeadroom, referee.fitting().size < 8 ? 4.0f : 2.0f);
}

/// So that no calibration input is refused, not even one that was held out.
void admit(const Dataset& data, const Graph& legal, const Machine& machine, Statistics& statistics) {
  const std::vector<bool> entrance = find_entrance(legal);
  std::vector<GraphOutput> values;
  for (NodeId id = 0; id < legal.size(); ++id) {
    const bool on_host = legal[id].role == Node::Role::kInput || legal[id].on_host || legal[id].op.has(kMovesValues);
    if (entrance[id] && on_host && legal[id].type.dtype == DType::kF32) values.push_back({"", id});
  }
  const Graph preparation = with_outputs(legal, values);
  for (size_t sample = 0; sample < data.size; ++sample) {
    for (size_t index = 0; const Tensor& value : interpret(preparation, data.load(sample), machine))
      statistics[values[index++].node].range.include(value.values());
  }
}

/// A value can grow far faster than the inputs do: attention's scores with their square, and its results from a mean
/// of many values to the largest of them. So this tries inputs as wide as will be accepted.
void note_reach(const Referee& referee, const Graph& legal, float factor, Statistics& statistics) {
  const Dataset wider = stretched(legal, referee.few(referee.fitting()), factor);
  for (size_t sample = 0; sample < wider.size; ++sample) {
    interpret(legal, wider.load(sample), referee.machine(), [&](NodeId id, const Tensor& value) {
      if (value.dtype() == DType::kF32) statistics[id].reach.include(value.values());
    });
  }
  for (ValueStatistics& value : statistics)
    value.reach = intersection(value.reach, with_headroom(value.range, kMostHeadroom));
}

FittedRanges fit_with(const Referee& referee, const Graph& legal, Statistics statistics, float headroom) {
  const Component& model = referee.model();
  if (!model.preprocessing) admit(referee.held_out(), legal, referee.machine(), statistics);
  allow_for_masks(legal, statistics);
  FittedRanges ranges = fit_ranges(legal, statistics, headroom);

  const std::vector<htp::Place> places = htp::place_nodes(legal);
  std::vector<bool> holds_pixels(legal.size());
  for (NodeId id = 0; id < legal.size(); ++id) {
    const Node& node = legal[id];
    if (places[id] == htp::Place::kNpu || node.role == Node::Role::kConstant) continue;
    holds_pixels[id] = model.preprocessing && (!node.op || (node.op.has(kMovesValues) && holds_pixels[node.inputs[0]]));
    const auto widen = [&](FittedRanges::Width& width, float factor) {
      const Range seen = ranges.seen[id];
      const Range possible =
          holds_pixels[id] ? hull(seen, range_of_pixels(*model.preprocessing)) : with_headroom(seen, factor);
      width.encoded[id] = intersection(possible, width.telling[id]);
    };
    widen(ranges.narrow, kHeadroom);
    widen(ranges.wide, room_at_entrance(referee, headroom));
  }
  return ranges;
}

}  // namespace

FittedRanges fit_npu_ranges(const Referee& referee, const Graph& legal, const Statistics& statistics,
                            const htp::Precision& precision) {
  return fit_with(referee, legal, statistics, least_headroom(referee, precision));
}

FittedRanges fit_roomy_npu_ranges(const Referee& referee, const Graph& legal, const Statistics& statistics,
                                  const htp::Precision& precision,
                                  const std::function<double(const FittedRanges&)>& loss_with) {
  constexpr double kBearable = 1.03;
  const double negligible = precision.weights == DType::kI16 ? 2e-6 : 2e-4;  // About what the weights' rounding costs.
  const bool takes_photos = referee.model().preprocessing.has_value();
  const auto with = [&](float headroom) {
    Statistics widened = statistics;
    if (!takes_photos) note_reach(referee, legal, room_at_entrance(referee, headroom), widened);
    return fit_with(referee, legal, std::move(widened), headroom);
  };
  FittedRanges ample = with(kAmpleHeadroom);
  const double loss = loss_with(ample);
  if (loss >= negligible) {
    FittedRanges least = with(least_headroom(referee, precision));
    if (!(loss < kBearable * loss_with(least))) return least;
  }
  if (takes_photos) return ample;
  // Other inputs than photos can differ in ways that their range does not show, as an anomaly does.
  FittedRanges most = with(kMostHeadroom);
  return loss_with(most) <= kBearable * loss + negligible / 10 ? most : ample;
}

}  // namespace hexport
