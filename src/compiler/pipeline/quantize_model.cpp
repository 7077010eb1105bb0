#include "compiler/pipeline/quantize_model.h"

#include "compiler/pipeline/layer_errors.h"
#include "compiler/pipeline/tuning/choices.h"
#include "compiler/targets/htp/legalize.h"
#include "compiler/targets/htp/quantize.h"
#include "compiler/targets/htp/simulate.h"
#include "core/ops/cast.h"
#include "support/common/failure.h"
#include "support/common/text.h"

namespace hexport {
namespace {

/// The precision of a model that was quantized elsewhere, by its widest activations; null for a float model.
const htp::Precision* precision_of_source(const Graph& graph) {
  const htp::Precision* precision = nullptr;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const auto quantize = graph[id].op.as<Quantize>();
    if (quantize && precision != &htp::kW8A16) precision = size_of(quantize->dtype) == 1 ? &htp::kW8A8 : &htp::kW8A16;
  }
  return precision;
}

Tuned without_data(const Referee& referee, const htp::Precision& precision, const NpuBuild& npu, Reporter& reporter) {
  Tuned tuned{.reference = referee.model().graph(), .precision = std::string(precision.name)};
  if (!is_quantized(tuned.reference)) {
    if (Sites sites = kPrepareOnHost.plan(tuned.reference, {}); !sites.empty()) {  // Nothing shows what it is given.
      tuned.reference = apply_transform(kPrepareOnHost, tuned.reference, sites, referee.machine());
      tuned.recipe.push_back({std::string(kPrepareOnHost.name), std::move(sites)});
    }
    for (const NodeId layer : layers_with_raw_units(tuned.reference)) {
      fail(
          "{} takes inputs of unlike units, of which fp16 would lose some\n  add --calibrate with a few dozen typical "
          "inputs",
          describe(tuned.reference[layer]));
    }
  }
  Estimator estimator(tuned.reference, npu, referee.machine());
  tuned.formulation = choose_formulation(estimator, {precision}, reporter);
  tuned.reference = htp::legalize(std::move(tuned.reference), tuned.formulation);
  tuned.graph =
      htp::quantize(tuned.reference, {.precisions = std::vector(tuned.reference.size(), precision)}, npu.chip());
  tuned.score =
      referee.score([&](const auto& inputs) { return htp::simulate(tuned.graph, inputs, referee.machine()); });
  return tuned;
}

std::string layers_to_blame(const Tuned& tuned, const Referee& referee) {
  constexpr size_t kNamed = 3, kSamples = 2;
  std::vector<LayerError> layers =
      compare_layers(tuned.reference, tuned.graph, spread(referee.held_out(), kSamples), referee.machine());
  std::ranges::stable_sort(layers, std::greater(), &LayerError::own);
  layers.resize(std::min(layers.size(), kNamed));
  std::vector<std::string> names;
  names.reserve(layers.size());
  for (const LayerError& layer : layers) names.push_back(fmt::format("{} ({:.2g}%)", layer.name, 100 * layer.own));
  return join(names);
}

std::string what_to_try(const Goal& goal, bool searched, bool has_data) {
  if (!has_data && goal.target.chip != nullptr) return "--calibrate with a few dozen typical inputs";
  if (!searched) return "--precision auto, which finds the fastest that is accurate enough, or a lower --min-cosine";
  return "more typical inputs in --calibrate, a lower --min-cosine, or --target cpu --precision f32";
}

/// A precision that the user chose may miss the usual gate, but may not give garbage.
void hold_to_gate(const Tuned& tuned, const Referee& referee, const Goal& goal, bool searched, Reporter& reporter) {
  Gate floor = Gate::against_garbage();
  // An output may hardly vary over made-up inputs, which int8's error is large enough to seem to swamp.
  if (!referee.has_real_data() && tuned.precision != htp::kFp16.name) floor.error = HUGE_VAL;
  const Gate gate = goal.gate_for(referee.model());
  const std::optional<std::string> failure = (searched || goal.min_cosine ? gate : floor).shortfall(tuned.score);
  const std::optional<std::string> shortfall = failure ? failure : gate.shortfall(tuned.score);
  if (!shortfall) return;
  const std::string message =
      fmt::format("{} {}, {}{}\n  the layers with most error of their own: {}\n  try {}", searched ? "even in" : "in",
                  tuned.precision, *shortfall, referee.has_real_data() ? "" : ", on made-up inputs",
                  layers_to_blame(tuned, referee), what_to_try(goal, searched, referee.has_real_data()));
  if (failure) throw Failure(message);
  reporter.warn(message);
}

Terms terms_for(const Component& model, const Goal& goal) {
  // A call to the NPU takes about 300, so a smaller saving is worth no accuracy, unless the user has set the price.
  constexpr uint64_t kFeltMicroseconds = 50;
  // A search that stops just inside the gate on some inputs would be outside it on half of all others.
  constexpr double kSpendableShare = 0.85;
  const Gate gate = goal.gate_for(model);
  if (!goal.narrows) return {.gate = gate, .narrows_blocks = false};
  // A classifier's near ties flip long before its gate is reached, so by default it too stops at keys and values.
  // The same goes for a detector's ranks and thresholds, a mask's edges, and a photo's best text.
  const Decoding& decoding = model.decoding;
  const bool chooses =
      model.tail || decoding.task == Task::kDetect || decoding.task == Task::kSegment || decoding.matches_texts();
  const bool spares_choices = chooses && !goal.min_cosine;
  const bool only_operands = goal.precision != "auto" || (is_classifier(model) && !goal.min_cosine) || spares_choices;
  return {gate, goal.min_cosine ? 0 : kFeltMicroseconds, kSpendableShare * gate.most_loss(),
          only_operands ? htp::narrowings().first(1) : htp::narrowings(), !spares_choices};
}

/// Null if it is to be searched for.
const htp::Precision* npu_precision_for(const Graph& graph, const Goal& goal) {
  if (goal.precision == "auto") return precision_of_source(graph);
  return &htp::precision_named(resolve_precision(goal.target, goal.precision));
}

/// A choice of `int8` waives the gate for layers but not for images, except where floats might not fit the memory.
CpuTerms cpu_terms_for(const Goal& goal, const Gate& gate) {
  const bool searched = goal.precision == "auto", bare_metal = goal.target.bare_metal;
  return {searched ? gate : Gate(), bare_metal && !searched && !goal.min_cosine ? Gate::against_garbage() : gate,
          bare_metal ? cpu::Memory::kMicrocontroller : cpu::Memory::kCaches};
}

}  // namespace

bool is_quantized(const Graph& graph) { return precision_of_source(graph) != nullptr; }

void require_data(const Component& model, const Goal& goal) {
  if (goal.target.chip == nullptr || is_quantized(model.graph()) || goal.precision == htp::kFp16.name) return;
  fail("{} needs sample inputs to choose its ranges\n  add --calibrate with {}",
       resolve_precision(goal.target, goal.precision),
       model.text ? "a .txt file with a few dozen typical texts, one on each line"
                  : "a folder of a few dozen typical photos");
}

Tuned quantize_model(const Referee& referee, const Goal& goal, const NpuBuild* npu, Reporter& reporter) {
  const Terms terms = terms_for(referee.model(), goal);
  const htp::Precision* precision = npu != nullptr ? npu_precision_for(referee.model().graph(), goal) : nullptr;
  const bool searched = goal.precision == "auto" && precision == nullptr;
  Tuned tuned = npu == nullptr            ? tune_for_cpu(referee, cpu_terms_for(goal, terms.gate), reporter)
                : searched                ? tune_for_gate(referee, terms, *npu, reporter)
                : referee.has_real_data() ? tune_for_npu(referee, *precision, terms, *npu, reporter)
                                          : without_data(referee, *precision, *npu, reporter);
  hold_to_gate(tuned, referee, goal, searched, reporter);
  tuned.reference = {};
  return tuned;
}

}  // namespace hexport
