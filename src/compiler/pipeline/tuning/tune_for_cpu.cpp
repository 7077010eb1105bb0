#include <fmt/core.h>

#include "compiler/pipeline/tuning/choices.h"
#include "compiler/pipeline/tuning/int8_model.h"
#include "compiler/pipeline/tuning/tuned.h"
#include "compiler/quant/transforms/layers.h"
#include "compiler/targets/cpu/lower.h"

namespace hexport {
namespace {

Referee::Runner runner_of(const Graph& program, const Machine& machine) {
  return [&](const std::vector<Tensor>& inputs) { return interpret(program, inputs, machine); };
}

/// One form of the model, and how it does on the held-out data.
struct Candidate {
  Spared spared;
  Graph program;
  Score score;
};

/// Looks for the fastest form that meets a gate.
class Search {
 public:
  Search(Int8Model& model, const Referee& referee, Reporter& reporter)
      : model_(model), referee_(referee), reporter_(reporter) {}

  Candidate try_out(Spared spared) const {
    Graph program = model_.program(spared);
    Score score = referee_.score(runner_of(program, referee_.machine()));
    return {std::move(spared), std::move(program), std::move(score)};
  }

  /// Images of bytes are faster, but their ranges are fixed where those of floats follow each input. They are kept
  /// wherever the gate allows; or everywhere, if floats miss it too and are not much nearer.
  Candidate choose_images(const Spared& spared, const Gate& gate) const {
    constexpr double kMostLossOverFloats = 2;
    const std::vector<std::string> names = model_.byte_layers();
    Candidate bytes = try_out(spared);
    if (names.empty() || gate.is_safely_met(bytes.score)) return bytes;
    reporter_.note(fmt::format("with all images as bytes: {}, measured", bytes.score.summary()));
    Candidate floats = try_out({spared.from_int8, {names.begin(), names.end()}});
    // What is clipped shows in few inputs, so a choice that only just passes on these would fail on others.
    Gate stricter = gate;
    stricter.error *= 0.75;
    if (stricter.is_safely_met(floats.score)) return spare_fewest(spared, &Spared::from_bytes, names, stricter);
    if (gate.is_safely_met(floats.score)) return floats;
    return bytes.score.loss() <= kMostLossOverFloats * floats.score.loss() ? std::move(bytes) : std::move(floats);
  }

  /// Adds to one `list` the fewest of the most harmful groups of `names` with which the model is sure to meet the gate.
  Candidate spare_fewest(const Spared& spared, LayerNames Spared::* list, const std::vector<std::string>& names,
                         const Gate& gate) const {
    const std::vector<LayerNames> groups = groups_by_harm(spared, list, names);
    const auto with_first = [&](size_t count) {
      Spared more = spared;
      for (const LayerNames& group : std::span(groups).first(count)) (more.*list).insert(group.begin(), group.end());
      return try_out(std::move(more));
    };
    size_t fails = 0, passes = groups.size();
    while (passes - fails > 1) {
      const size_t count = (fails + passes) / 2;
      (gate.is_safely_met(with_first(count).score) ? passes : fails) = count;
    }
    return with_first(passes);
  }

 private:
  /// Runs of neighbouring layers, first those that do most harm when they alone are not spared.
  std::vector<LayerNames> groups_by_harm(const Spared& spared, LayerNames Spared::* list,
                                         const std::vector<std::string>& names) const {
    constexpr size_t kMostTrials = 24;
    const size_t count = std::min(names.size(), kMostTrials);
    std::multimap<double, LayerNames, std::greater<>> by_harm;
    for (size_t index = 0; index < count; ++index) {
      reporter_.progress("weighing layers", index, count, Reporter::Unit::kItems);
      LayerNames group;
      Spared others = spared;
      (others.*list).clear();
      for (size_t at = 0; at < names.size(); ++at)
        (at * count / names.size() == index ? group : others.*list).insert(names[at]);
      const Graph program = model_.program(others);
      by_harm.emplace(referee_.score(runner_of(program, referee_.machine()), referee_.glance()).loss(),
                      std::move(group));
    }
    reporter_.progress("weighing layers", count, count, Reporter::Unit::kItems);
    std::vector<LayerNames> groups;
    for (auto& [harm, group] : by_harm) groups.push_back(std::move(group));
    return groups;
  }

  Int8Model& model_;
  const Referee& referee_;
  Reporter& reporter_;
};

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

Tuned tune_for_cpu(const Referee& referee, const CpuTerms& terms, Reporter& reporter) {
  const Gate& gate = terms.for_int8;
  Transformed floats = transformed_for_cpu(referee, reporter);
  Int8Model model(floats.graph, referee, terms.memory, reporter);
  LayerNames in_float;
  if (!referee.has_real_data()) {
    for (const NodeId layer : layers_with_raw_units(floats.graph)) in_float.insert(floats.graph[layer].name);
    for (const NodeId layer : gate.is_open() ? std::vector<NodeId>() : layers_with_raw_columns(floats.graph))
      in_float.insert(floats.graph[layer].name);
  }

  const Search search(model, referee, reporter);
  Candidate chosen = search.choose_images({in_float}, terms.for_bytes);
  const std::vector<std::string> names = model.int8_layers(chosen.spared.from_bytes);
  if (!gate.is_safely_met(chosen.score) && !names.empty()) {
    reporter.note(fmt::format("int8: {}, measured", chosen.score.summary()));
    chosen = search.spare_fewest(chosen.spared, &Spared::from_int8, names, gate);
  }

  Tuned tuned{std::move(chosen.program), std::move(floats.graph), std::move(floats.recipe), "int8"};
  tuned.score = std::move(chosen.score);
  const auto kept =
      std::ranges::count_if(names, [&](const auto& name) { return chosen.spared.from_int8.contains(name); });
  tuned.mixed = kept > 0 && kept < std::ssize(names);
  if (kept > 0)
    tuned.precision = tuned.mixed ? fmt::format("int8 with {} of {} layers in f32", kept, names.size()) : "f32";
  return tuned;
}

}  // namespace hexport
