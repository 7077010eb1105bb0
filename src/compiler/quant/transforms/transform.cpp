#include "compiler/quant/transforms/transform.h"

#include "compiler/ir/rewrite.h"
#include "support/common/failure.h"

namespace hexport {

Graph fold_weights(Graph graph, const Machine& machine) {
  // Unlike `fold_constants` this takes the fast kernels: rotating a large model is billions of products.
  const auto fold = [&](Value root) {
    const std::vector<Value> inputs = root.inputs();
    const bool constant = std::ranges::all_of(inputs, [](Value input) { return !input || input.is_constant(); });
    return constant && root.op().kind().run != nullptr ? precompute(root.op(), inputs, machine) : Value();
  };
  rewrite_once(graph, {fold});
  return graph;
}

Graph replay(const Recipe& recipe, Graph graph, const Machine& machine) {
  const Transform* const all[] = {&kSplitNeurons,  &kFoldNorms,   &kRotateStream,      &kScaleTokens,
                                  &kCentreKeys,    &kRotateHeads, &kEqualizeChannels,  &kFitHalf,
                                  &kPrepareOnHost, &kSplitJoins,  &kStandardizeInputs, &kFinishOnHost,
                                  &kCentreValues,  &kEvenOutKeys, &kEvenOutCache};
  for (const auto& [name, sites] : recipe) {
    const auto* const known = std::ranges::find(all, name, &Transform::name);
    if (known == std::end(all)) fail("this hexport does not know the rewrite '{}'", name);
    for (const auto& [id, numbers] : sites) {
      if (id < 0 || id >= graph.size() || !(*known)->fits(graph, id, numbers))
        fail("the rewrite '{}' does not fit the model", name);
    }
    graph = apply_transform(**known, graph, sites, machine);
  }
  return graph;
}

}  // namespace hexport
