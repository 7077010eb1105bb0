#include <fmt/core.h>

#include "compiler/ir/rewrite.h"
#include "compiler/pipeline/tuning/choices.h"
#include "compiler/pipeline/tuning/tuned.h"
#include "compiler/quant/gptq.h"
#include "compiler/quant/transforms/layers.h"
#include "compiler/targets/cpu/choose_attention.h"
#include "compiler/targets/cpu/lower.h"
#include "compiler/targets/cpu/round_weights.h"
#include "core/steps/int8_attention.h"

namespace hexport {
namespace {

using LayerNames = std::set<std::string>;

Referee::Runner runner_of(const Graph& program, const Machine& machine) {
  return [&](const std::vector<Tensor>& inputs) { return interpret(program, inputs, machine); };
}

/// A model with its weights rounded, of which any layers can be left in f32 after all.
class Int8Model {
 public:
  Int8Model(const Graph& floats, const Referee& referee, Reporter& reporter) : graph_(floats) {
    // Much of what a vision model's layer reads is the same for all pictures. A weight's rounding error then shifts
    // every result alike, and nothing averages it away. Any picture shows those directions.
    const bool fits = referee.has_real_data() || referee.model().preprocessing;
    Statistics statistics;
    if (fits) {  // Attention is chosen first, which makes the rest quicker.
      const Dataset& data = referee.fitting();
      graph_ = cpu::with_int8_attention(floats, referee.has_real_data() ? referee.few(data) : spread(data, 1),
                                        referee.machine());
      statistics = gather_statistics(graph_, data, referee.machine(), {.covariances = true}, reporter);
    }
    for (NodeId id = 0; id < graph_.size(); ++id) {
      const Node& node = graph_[id];
      const bool narrow_layer =
          is_layer(node) && graph_.value(id).input(1).is_constant() && cpu::suits_int8(graph_.value(id));
      if (!narrow_layer && !node.op.is<Int8Attention>()) continue;
      if (std::ranges::count(names_, node.name) == 0) names_.push_back(node.name);
      if (!fits || !statistics[id].covariance || !is_plain_layer(graph_, id)) continue;
      const Tensor weights = graph_[node.inputs[1]].tensor();
      const WeightGrid grid = cpu::bounded_grid(weights.reshaped({weights.shape()[0], weights.shape().count_after(0)}));
      rounded_[id] = round_layer(graph_, id, grid, statistics);
    }
  }

  /// The layers that int8 is for, in order.
  const std::vector<std::string>& names() const { return names_; }

  Graph program(const LayerNames& in_float) const {
    Graph chosen = translate(graph_, [&](Graph& into, NodeId id, const std::vector<Value>& inputs) {
      const Node& node = graph_[id];
      const bool stays = in_float.contains(node.name);
      if (stays && node.op.is<Int8Attention>()) return into.add(node.op.as<Int8Attention>()->exact, inputs);
      if (stays || !rounded_.contains(id)) return into.add_copy(node, inputs);
      const RoundedLayer& layer = rounded_.at(id);
      return into.add(node.op,
                      {inputs[0], into.add_constant(layer.codes, layer.encoding), into.add_constant(layer.bias)});
    });
    return cpu::lower(std::move(chosen), cpu::Precision::kInt8, in_float);
  }

 private:
  Graph graph_;
  std::vector<std::string> names_;
  std::map<NodeId, RoundedLayer> rounded_;
};

/// Runs of neighbouring layers, first those that do most harm when they alone are in int8.
std::vector<LayerNames> groups_by_harm(const Int8Model& model, const Referee& referee, Reporter& reporter) {
  constexpr size_t kMostTrials = 24;
  const std::vector<std::string>& names = model.names();
  const size_t count = std::min(names.size(), kMostTrials);
  std::multimap<double, LayerNames, std::greater<>> by_harm;
  for (size_t index = 0; index < count; ++index) {
    reporter.progress("weighing layers", index, count, Reporter::Unit::kItems);
    LayerNames group, others;
    for (size_t at = 0; at < names.size(); ++at)
      (at * count / names.size() == index ? group : others).insert(names[at]);
    const Graph program = model.program(others);
    by_harm.emplace(referee.score(runner_of(program, referee.machine()), referee.glance()).loss(), std::move(group));
  }
  reporter.progress("weighing layers", count, count, Reporter::Unit::kItems);
  std::vector<LayerNames> groups;
  for (auto& [harm, group] : by_harm) groups.push_back(std::move(group));
  return groups;
}

/// Adds to `in_float` the fewest of the most harmful groups with which the model is sure to meet the gate.
void keep_in_float(const Int8Model& model, const Referee& referee, const Gate& gate, LayerNames& in_float,
                   Reporter& reporter) {
  const std::vector<LayerNames> groups = groups_by_harm(model, referee, reporter);
  const auto with_first = [&](size_t count) {
    LayerNames names = in_float;
    for (const LayerNames& group : std::span(groups).first(count)) names.insert(group.begin(), group.end());
    return names;
  };
  size_t fails = 0, passes = groups.size();
  while (passes - fails > 1) {
    const size_t count = (fails + passes) / 2;
    const Graph program = model.program(with_first(count));
    (gate.is_safely_met(referee.score(runner_of(program, referee.machine()))) ? passes : fails) = count;
  }
  in_float = with_first(passes);
}

Transformed transformed_for_cpu(const Referee& referee, Reporter& reporter) {
  if (!referee.has_real_data()) return {referee.model().graph()};
  const auto trial = [&](const Graph& graph) {
    const Graph program = cpu::lower(graph, cpu::Precision::kInt8);
    return referee.score_on_few(runner_of(program, referee.machine())).loss();
  };
  // Activations get a scale for each token as they run, and the residual stream stays f32: neither needs help.
  return choose_transforms(referee, {&kSplitNeurons, &kFoldNorms, &kRotateStream, &kRotateHeads, &kEqualizeChannels},
                           {&kSplitJoins, &kStandardizeInputs}, trial, nullptr, reporter);
}

}  // namespace

Tuned tune_for_cpu(const Referee& referee, const Gate& gate, Reporter& reporter) {
  Transformed floats = transformed_for_cpu(referee, reporter);
  const Int8Model model(floats.graph, referee, reporter);
  LayerNames in_float;
  if (!referee.has_real_data()) {
    for (const NodeId layer : layers_with_raw_units(floats.graph)) in_float.insert(floats.graph[layer].name);
    for (const NodeId layer : gate.is_open() ? std::vector<NodeId>() : layers_with_raw_columns(floats.graph))
      in_float.insert(floats.graph[layer].name);
  }

  Tuned tuned{{}, std::move(floats.graph), std::move(floats.recipe), "int8"};
  const auto build = [&] {
    tuned.graph = model.program(in_float);
    tuned.score = referee.score(runner_of(tuned.graph, referee.machine()));
  };
  build();
  if (!gate.is_safely_met(tuned.score) && !model.names().empty()) {
    reporter.note(fmt::format("int8: {}, measured", tuned.score.summary()));
    keep_in_float(model, referee, gate, in_float, reporter);
    build();
  }

  const auto kept = std::ranges::count_if(model.names(), [&](const auto& name) { return in_float.contains(name); });
  tuned.mixed = kept > 0 && kept < std::ssize(model.names());
  if (kept > 0)
    tuned.precision = tuned.mixed ? fmt::format("int8 with {} of {} layers in f32", kept, model.names().size()) : "f32";
  return tuned;
}

}  // namespace hexport
