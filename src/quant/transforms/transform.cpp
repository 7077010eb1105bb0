#include "quant/transforms/transform.h"

#include "graph/rewrite.h"
#include "support/failure.h"

namespace hexport {

void fold_weights(Graph& graph, const Machine& machine) {
  const auto fold = [&](Value root) {
    std::vector<Tensor> operands;
    if (!std::ranges::all_of(root.inputs(), [](Value input) { return !input || input.is_constant(); })) return Value();
    for (const Value input : root.inputs()) operands.push_back(input ? input.tensor() : Tensor());
    return root.op().kind().run == nullptr ? Value()
                                           : root.graph().add_constant(evaluate(root.op(), operands, machine));
  };
  rewrite_once(graph, {fold});
}

Graph apply_transform(const Transform& transform, const Graph& graph, const Sites& sites, const Machine& machine) {
  Graph result = transform.apply(graph, sites);
  fold_weights(result, machine);
  return result;
}

Graph replay(const Recipe& recipe, Graph graph, const Machine& machine) {
  const Transform* const all[] = {&kSplitNeurons, &kFoldNorms,   &kRotateStream,     &kScaleTokens,
                                  &kCentreKeys,   &kRotateHeads, &kEqualizeChannels, &kFitHalf};
  for (const auto& [name, sites] : recipe) {
    const auto* const known = std::ranges::find(all, name, &Transform::name);
    if (known == std::end(all)) fail("this hexport does not know the rewrite '{}'", name);
    graph = apply_transform(**known, graph, sites, machine);
  }
  return graph;
}

}  // namespace hexport
