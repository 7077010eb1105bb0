#include "compiler/tuning/choose_transforms.h"
#include "compiler/tuning/tuned.h"
#include "graph/rewrite.h"
#include "quant/gptq.h"
#include "quant/transforms/layers.h"
#include "targets/cpu/lower.h"
#include "targets/cpu/round_weights.h"

namespace hexport {

namespace {

Graph with_rounded_weights(const Graph& graph, const Statistics& statistics) {
  return translate(graph, [&](Graph& into, NodeId id, const std::vector<Value>& inputs) {
    const Value copy = into.add_copy(graph[id], inputs);
    if (!statistics[id].covariance || !is_plain_layer(graph, id) || !cpu::suits_int8(copy)) return copy;

    const Tensor weights = inputs[1].tensor();
    const int64_t channels = weights.shape()[0];
    const RoundedLayer layer = round_by_covariance(
        weights, inputs.size() > 2 ? inputs[2].tensor() : Tensor::filled({channels}, 0),
        cpu::bounded_grid(weights.reshaped({channels, weights.count() / channels})), *statistics[id].covariance);
    return add_op(copy.op(),
                  {inputs[0], into.add_constant(layer.codes, layer.encoding), into.add_constant(layer.bias)});
  });
}

}  // namespace

Tuned tune_for_cpu(const Referee& referee, Reporter& reporter) {
  const auto runner_of = [&](const Graph& program) {
    return [&](const std::vector<Tensor>& inputs) { return interpret(program, inputs, referee.machine()); };
  };
  const auto trial = [&](const Graph& graph) {
    const Graph program = cpu::lower(graph, cpu::Precision::kInt8);
    return referee.score_on_few(runner_of(program)).error();
  };
  // Activations get a scale for each token as they run, and the residual stream stays f32: neither needs help.
  Transformed model = choose_transforms(
      referee, {&kSplitNeurons, &kFoldNorms, &kRotateStream, &kRotateHeads, &kEqualizeChannels}, trial, reporter);

  const Statistics statistics =
      gather_statistics(model.graph, referee.fitting(), referee.machine(), {.covariances = true}, reporter);
  Tuned tuned{cpu::lower(with_rounded_weights(model.graph, statistics), cpu::Precision::kInt8), std::move(model.graph),
              std::move(model.recipe), "int8"};
  tuned.score = referee.score(runner_of(tuned.graph));
  return tuned;
}

}  // namespace hexport
