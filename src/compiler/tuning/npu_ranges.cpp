#include "compiler/tuning/npu_ranges.h"

#include "compiler/tuning/vet_data.h"
#include "graph/edges.h"
#include "graph/outputs.h"
#include "quant/masks.h"
#include "targets/htp/placement.h"

namespace hexport {

namespace {

/// So that no calibration input is refused, not even one that was held out.
void admit(const Dataset& data, const Graph& legal, const Machine& machine, Statistics& statistics) {
  const std::vector<bool> entrance = find_entrance(legal);
  std::vector<GraphOutput> values;
  for (NodeId id = 0; id < legal.size(); ++id) {
    const bool on_host = legal[id].role == Node::Role::kInput || legal[id].on_host || moves_values(legal[id].op);
    if (entrance[id] && on_host && legal[id].type.dtype == DType::kF32) values.push_back({"", id});
  }
  const Graph preparation = with_outputs(legal, values);
  for (size_t sample = 0; sample < data.size; ++sample) {
    for (size_t index = 0; const Tensor& value : interpret(preparation, data.load(sample), machine))
      statistics[values[index++].node].range.include(value.values());
  }
}

}  // namespace

FittedRanges fit_npu_ranges(const Referee& referee, const Graph& legal, Statistics statistics, float headroom) {
  const SourceModel& model = referee.model();
  if (!model.preprocessing) admit(referee.held_out(), legal, referee.machine(), statistics);
  allow_for_masks(legal, statistics);
  FittedRanges ranges = fit_ranges(legal, statistics, headroom);

  // The product of two inputs should still fit. A few samples say little of how large the next will be.
  const float room = std::clamp(std::sqrt(headroom), kHeadroom, referee.fitting().size < 8 ? 4.0f : 2.0f);
  const std::vector<htp::Place> places = htp::place_nodes(legal);
  std::vector<bool> holds_pixels(legal.size());
  for (NodeId id = 0; id < legal.size(); ++id) {
    const Node& node = legal[id];
    if (places[id] == htp::Place::kNpu || node.role == Node::Role::kConstant) continue;
    holds_pixels[id] = model.preprocessing && (!node.op || (moves_values(node.op) && holds_pixels[node.inputs[0]]));
    const auto widen = [&](FittedRanges::Width& width, float factor) {
      const Range seen = ranges.seen[id];
      const Range possible =
          holds_pixels[id] ? hull(seen, range_of_pixels(*model.preprocessing)) : with_headroom(seen, factor);
      width.encoded[id] = intersection(possible, width.telling[id]);
    };
    widen(ranges.narrow, kHeadroom);
    widen(ranges.wide, room);
  }
  return ranges;
}

}  // namespace hexport
