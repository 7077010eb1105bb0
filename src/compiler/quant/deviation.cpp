#include "compiler/quant/deviation.h"

#include <fmt/core.h>

#include <map>

#include "compiler/ir/interpreter.h"
#include "core/ops/elementwise.h"
#include "core/ops/normalize.h"

namespace hexport {
namespace {

constexpr size_t kShortAxis = 16;
constexpr double kLikeVariances = 16;  // Entries are of like scale if one varies less than four times as much.
constexpr double kLeastValues = 3;     // Fewer do not show how anything varies.

/// The operand of an op that only scales or shifts it by a constant.
NodeId scaled_operand(const Graph& graph, const Node& node) {
  const auto op = node.op.as<Binary>();
  if (!op || op->function > Binary::Function::kDivide) return kNoNode;
  const auto is_constant = [&](size_t index) { return graph[node.inputs[index]].role == Node::Role::kConstant; };
  return is_constant(1) ? node.inputs[0] : is_constant(0) ? node.inputs[1] : kNoNode;
}

/// A number for each element of an output, which tells the op that computed it and the octave of any constant that it
/// was then multiplied by. That is all that tells a detector's low scores beside its boxes from a feature map's quiet
/// channels beside its loud ones.
Tensor origins_of(const Graph& graph, NodeId output) {
  constexpr float kOctaves = 64;
  std::map<NodeId, Tensor> origins{{output, {}}};
  for (auto at = origins.rbegin(); at != origins.rend(); ++at) {
    const Node& node = graph[at->first];
    if (const NodeId operand = scaled_operand(graph, node); operand != kNoNode) origins[operand];
    for (const NodeId input : node.op.has(kMovesValues) ? node.inputs : std::vector<NodeId>()) origins[input];
  }
  for (auto& [id, origin] : origins) {
    const Node& node = graph[id];
    if (node.op.has(kMovesValues)) {
      std::vector<Tensor> operands;
      for (const NodeId input : node.inputs) operands.push_back(origins.at(input));
      origin = evaluate(node.op, operands);
    } else if (const NodeId operand = scaled_operand(graph, node); operand != kNoNode) {
      Tensor octaves = graph[node.inputs[node.inputs[0] == operand ? 1 : 0]].tensor().clone();
      const bool scales = node.op.as<Binary>()->function >= Binary::Function::kMultiply;
      for (float& x : octaves.writable()) x = scales && std::isnormal(x) ? std::logb(x) : 0;
      origin = evaluate(Binary{Binary::Function::kAdd}, {origins.at(operand), octaves});
    } else {
      origin = Tensor::filled(node.type.shape, kOctaves * static_cast<float>(id));
    }
  }
  return origins.at(output);
}

/// What a norm gives is one vector of features, and no channel of it has a unit of its own.
bool is_normed(const Graph& graph, NodeId id) {
  while (graph[id].op.has(kMovesValues) && graph[id].inputs.size() == 1) id = graph[id].inputs[0];
  return graph[id].op.is<Norm>();
}

/// What varies only by the rounding of f32 is a constant.
double variance_of(const Moments& seen) {
  constexpr double kRounding = 3e-6;
  return seen.variance() > kRounding * kRounding * seen.mean_square() ? seen.variance() : 0;
}

/// A few values often lie close together by luck, and the worst of many parts is then one whose values did.
double allowance_for(double values) {
  constexpr double kEnough = 16;
  return std::pow(std::max(kEnough / values, 1.0), 1.5);
}

}  // namespace

Deviation::Deviation(const Graph& graph, NodeId output) {
  const Shape& shape = graph[output].type.shape;
  const Tensor origins = origins_of(graph, output);
  shape_ = shape;
  normed_ = is_normed(graph, output);
  axes_.emplace_back(1);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    Axis& entries = axes_.emplace_back(shape[axis] > 1 && shape.count() > 0 ? shape[axis] : 0);
    for (size_t at = 0; at < entries.size(); ++at) entries[at].origin = origins.values()[at * shape.count_after(axis)];
  }
}

/// Calls `visit(entry, index)` for each element that counts, once for each axis.
template <class Visit>
void Deviation::for_each_element(const Counted& counted, const Visit& visit) {
  const int64_t count = shape_.count();
  for (int axis = 0; axis < std::ssize(axes_); ++axis) {
    const int64_t run = axis == 0 ? count : shape_.count_after(axis - 1);
    for (int64_t index = 0; index < count && !axes_[axis].empty();) {
      for (Entry& entry : axes_[axis]) {
        for (const int64_t end = index + run; index < end; ++index) {
          if (counted.empty() || counted[index]) visit(entry, index);
        }
      }
    }
  }
}

void Deviation::observe(const Tensor& expected, const Counted& counted) {
  const Span<const float> values = expected.values();
  for_each_element(counted, [&](Entry& entry, int64_t index) { entry.expected.add(values[index]); });
}

void Deviation::compare(const Tensor& actual, const Tensor& expected, const Counted& counted) {
  const Span<const float> ours = actual.values(), theirs = expected.values();
  for_each_element(counted, [&](Entry& entry, int64_t index) {
    const double error = double{ours[index]} - theirs[index];
    entry.compared += 1, entry.squared_errors += error * error;
  });
}

/// What each entry's error is judged against; 0 for one that cannot be judged by itself.
std::vector<double> Deviation::variances_along(const Axis& axis) const {
  constexpr double kFloatNoise = 2e-5;  // A sum in f32 is a percent or two of this from its true value.
  std::map<float, Moments> of_origin;
  for (const Entry& entry : axis) {
    Moments& kin = of_origin[entry.origin];
    kin.count += 1, kin.sum += variance_of(entry.expected);
  }
  std::vector<double> variances;
  for (const Entry& entry : axis) {
    const Moments& seen = entry.expected;
    const double own = variance_of(seen);
    const double kin = of_origin[entry.origin].mean();
    const bool is_feature = normed_ && axis.size() > kShortAxis;
    const double variance = std::max(own, own == 0 || seen.rests() ? kin : is_feature ? kin / 2 : 0);
    const bool known = seen.count >= kLeastValues && variance > 0;
    const double least = kFloatNoise * kFloatNoise * seen.mean_square();
    variances.push_back(known ? std::max(variance * allowance_for(seen.count), least) : 0);
  }
  return variances;
}

Deviation::Part Deviation::worst_along(const Axis& axis, int number) const {
  struct Group {
    size_t first = 0, size = 0;
    double values = 0, errors = 0, variances = 0;
  };
  const std::vector<double> variances = variances_along(axis);
  std::vector<double> sorted;
  std::ranges::copy_if(variances, std::back_inserter(sorted), [](double variance) { return variance > 0; });
  std::ranges::sort(sorted);

  std::map<int64_t, Group> groups;
  for (size_t at = 0; at < axis.size(); ++at) {
    if (variances[at] == 0 || axis[at].compared == 0) continue;
    const double scale = std::log(variances[at] / sorted[sorted.size() / 2]) / std::log(kLikeVariances);
    const auto key = static_cast<int64_t>(axis.size() <= kShortAxis ? static_cast<double>(at) : scale);
    Group& group = groups.try_emplace(key, Group{at}).first->second;
    group.size += 1, group.values += axis[at].compared;
    group.errors += axis[at].squared_errors, group.variances += axis[at].compared * variances[at];
  }
  Part worst;
  for (const auto& [key, group] : groups) {
    const double error = std::sqrt(group.errors / group.variances);
    if (error <= worst.error) continue;
    const std::string others = group.size > 1 ? fmt::format(", and {} like it", group.size - 1) : "";
    worst = {group.size == axis.size() ? "" : fmt::format("entry {} of axis {}{}", group.first, number, others), error,
             group.values};
  }
  return worst;
}

Deviation::Part Deviation::worst() const {
  const Entry& whole = axes_[0][0];
  if (!std::isfinite(whole.squared_errors)) return {"", HUGE_VAL, whole.compared};
  if (whole.squared_errors == 0) return {"", 0, whole.compared};
  if (variances_along(axes_[0])[0] == 0) {  // Its size is all that is known of it.
    const double size = whole.expected.mean_square();
    return {"", std::sqrt(whole.squared_errors / whole.compared / (size > 0 ? size : 1)), whole.compared};
  }
  Part worst;
  for (int axis = 0; axis < std::ssize(axes_); ++axis) {
    if (Part part = worst_along(axes_[axis], axis - 1); part.error > worst.error) worst = std::move(part);
  }
  return worst;
}

}  // namespace hexport
