#include "compiler/quant/fit_ranges.h"

#include "compiler/ir/edges.h"
#include "core/ops/by_index.h"
#include "core/ops/elementwise.h"
#include "core/ops/gather.h"
#include "core/ops/normalize.h"

namespace hexport {
namespace {

constexpr Range kEverything{-HUGE_VALF, HUGE_VALF};

constexpr int64_t kLongRow = 512;

// The NPU's curves are tables over their input's range, so they coarsen as that grows.
constexpr float kMostForTables = 4;

bool is_table(const Op& op) { return op.is<Unary>() && !bounds_of(op); }

/// Beyond these inputs the function is flat, to within a step of its output.
Range telling_inputs(Unary::Function function, bool wide) {
  using enum Unary::Function;
  switch (function) {
    case kGelu:
    case kGeluTanh: return {wide ? -4.5f : -3.0f, HUGE_VALF};
    case kHardSwish: return {-3, HUGE_VALF};
    case kSigmoid: return wide ? Range{-12, 12} : Range{-6.5f, 6.5f};
    case kTanh: return wide ? Range{-6, 6} : Range{-3.2f, 3.2f};
    default: return kEverything;
  }
}

/// What an op can give at all.
Range possible_results(const Op& op) {
  using enum Unary::Function;
  if (const auto bounds = bounds_of(op)) return hull(*bounds, {});
  if (op.is<Softmax>()) return {0, 1};
  switch (op.as<Unary>().value_or(Unary{kLog}).function) {
    case kGelu:
    case kHardSwish: return {-0.5f, HUGE_VALF};
    case kAbs:
    case kExp:
    case kSqrt: return {0, HUGE_VALF};
    case kSigmoid: return {0, 1};
    case kSin:
    case kCos:
    case kTanh: return {-1, 1};
    default: return kEverything;
  }
}

class RangeFitter {
 public:
  RangeFitter(const Graph& graph, const Statistics& statistics, bool wide, float headroom)
      : graph_(graph),
        statistics_(statistics),
        wide_(wide),
        headroom_(headroom),
        entrance_(find_entrance(graph)),
        needed_(graph.size()),
        computed_with_(graph.size()),
        enters_table_(graph.size()),
        ranges_(graph.size()) {}

  /// Readers come first, so that each value knows all that is needed of it.
  FittedRanges::Width run() && {
    for (const GraphOutput& output : graph_.outputs()) needed_[output.node] = kEverything;
    for (NodeId id = graph_.size() - 1; id >= 0; --id) {
      const Node& node = graph_[id];
      ranges_[id] = fit(id);
      for (const NodeId input : node.inputs) {
        if (input == kNoNode) continue;
        needed_[input] = hull(needed_[input], needed_of(input, id));
        if (computed_with_[id] || !node.op.has(kMovesValues)) computed_with_[input] = true;
        if (node.op.has(kMovesValues) ? enters_table_[id] : is_table(node.op) && !node.on_host)
          enters_table_[input] = true;
      }
    }
    for (NodeId id = graph_.size() - 1; id >= 0; --id) share_range_with_inputs(id);
    return {std::move(ranges_), std::move(needed_)};
  }

 private:
  Range fit(NodeId id) const {
    const ValueStatistics& seen = statistics_[id];
    const Node& node = graph_[id];
    Range range = seen.range;
    // Softmax truncates, and loses more of a long row the wider its range is.
    const bool long_rows = node.op.is<Softmax>() && node.type.shape[-1] > kLongRow;
    const float headroom = std::min(headroom_, long_rows ? kHeadroom : enters_table_[id] ? kMostForTables : headroom_);
    if (wide_ && node.role != Node::Role::kConstant) range = with_headroom(range, headroom);
    if (wide_ && !long_rows) range = hull(range, seen.reach.times(kHeadroom));
    // A score that calibration always saw low may yet be high, and all that a sigmoid tells apart is not much.
    if (wide_ && headroom_ > kHeadroom && needed_[id].finite() && enters_table_[id]) range = needed_[id];
    if (wide_ && headroom > kHeadroom && node.op.is<Softmax>()) range.high = 1;  // Any key may yet stand out.
    range = intersection(range, possible_results(node.op));
    range = intersection(range, needed_[id]);
    const bool by_error = !wide_ && !seen.histogram.empty() && range.finite() && seen.least_row_peak == HUGE_VALF;
    return by_error ? seen.histogram.best_range(range, 255) : range;
  }

  /// The values of `input` that `reader` can tell apart.
  Range needed_of(NodeId input, NodeId reader) const {
    const Node& node = graph_[reader];
    if (node.on_host && !graph_[input].on_host && !entrance_[input]) return kEverything;  // It is a result.
    if (node.op.has(kMovesValues) || node.op.is<Select>() || node.op.is<Gather>() || node.op.is<GatherElements>())
      return needed_[reader];
    if (const auto bounds = bounds_of(node.op)) return intersection(needed_[reader], hull(*bounds, {}));
    if (const auto unary = node.op.as<Unary>()) return telling_inputs(unary->function, wide_);
    if (const auto softmax = node.op.as<Softmax>()) {
      // All the scores that saturate, together, must weigh less than the rounding of the output.
      const float depth = std::log(static_cast<float>(node.type.shape[-1])) + (wide_ ? 11 : 3);
      // A row's peak may yet be lower than any seen, and must still stand out from the scores that a mask hides.
      const float peak = statistics_[input].least_row_peak, low = std::min(peak - depth / softmax->scale, 0.0f);
      const float room = headroom_ > kHeadroom ? std::min(headroom_, kMostForTables) : 1;
      return {room > 1 ? room * (std::min(peak, 0.0f) - depth / softmax->scale) : low, HUGE_VALF};
    }
    if (node.op.is<Binary>() && node.op.as<Binary>()->function == Binary::Function::kAdd) {
      // An addend so low that no value of the other can lift the sum into its range is as good as any lower one. A
      // constant that is as high marks what a sigmoid is to make 1, as a detector's invalid anchors are.
      const Range other = statistics_[node.inputs[node.inputs[0] == input ? 1 : 0]].range;
      const bool marks = graph_[input].role == Node::Role::kConstant;
      return {std::min(needed_[reader].low - headroom_ * other.high, 0.0f),
              marks ? std::max(needed_[reader].high - headroom_ * std::min(other.low, 0.0f), 0.0f) : HUGE_VALF};
    }
    return kEverything;
  }

  /// What goes into a Concat or a ReLU, and nowhere else, is made in that range at once: then those only copy. The
  /// parts of an output keep their own, as boxes in pixels beside scores below 1 must.
  void share_range_with_inputs(NodeId id) {
    const Node& node = graph_[id];
    if (!(node.op.has(kMovesValues) && computed_with_[id]) && !bounds_of(node.op)) return;
    for (const NodeId input : node.inputs) {
      if (graph_.uses(input) == 1) ranges_[input] = ranges_[id];
    }
  }

  const Graph& graph_;
  const Statistics& statistics_;
  bool wide_;
  float headroom_;
  std::vector<bool> entrance_;
  std::vector<Range> needed_;
  std::vector<bool> computed_with_;  // As opposed to only moved into an output.
  std::vector<bool> enters_table_;
  std::vector<Range> ranges_;
};

}  // namespace

Range with_headroom(Range seen, float headroom) {
  if (headroom <= kHeadroom) return seen.times(headroom);
  const float reach = (headroom - kHeadroom) * seen.magnitude() / 2;
  return hull(seen.times(headroom), {-reach, reach});
}

std::optional<Range> bounds_of(const Op& op) {
  if (const auto clip = op.as<Clip>()) return Range{clip->low, clip->high};
  return op == Op(Unary{Unary::Function::kRelu}) ? std::optional(Range{0, HUGE_VALF}) : std::nullopt;
}

FittedRanges fit_ranges(const Graph& graph, const Statistics& statistics, float headroom) {
  FittedRanges ranges{RangeFitter(graph, statistics, false, kHeadroom).run(),
                      RangeFitter(graph, statistics, true, headroom).run()};
  std::ranges::transform(statistics, std::back_inserter(ranges.seen), &ValueStatistics::range);
  return ranges;
}

}  // namespace hexport
