#include "compiler/passes/simplify.h"

#include "compiler/ir/rewrite.h"
#include "compiler/passes/rules.h"

namespace hexport {
namespace {

/// Sweeps with the rules that tidy up, and these. Real models settle in five sweeps. One that nests the same thing
/// hundreds deep would take a sweep for each level, and is just as right when it is left partly simplified.
void tidy_up(Graph& graph, const std::vector<Rule>& fusions = {}) {
  constexpr int kMaxSweeps = 16;
  std::vector<Rule> rules = {fold_constants, remove_identities, merge_layout_ops, simplify_concat, sink_broadcast};
  rules.insert(rules.end(), fusions.begin(), fusions.end());
  for (int sweep = 0; sweep < kMaxSweeps; ++sweep) {
    if (!rewrite_once(graph, rules)) return;
  }
}

}  // namespace

void simplify(Graph& graph) {
  // Broadcasts sink before folding, which would write out each repeated constant.
  rewrite_once(graph, {cancel_factors, gather_whole_rows, sink_broadcast});
  tidy_up(graph);
  share_duplicates(graph);  // A formula that uses a value twice only matches if both uses are of one node.
  tidy_up(graph, {fuse_activation, fuse_norm, fuse_attention, fuse_linear});

  sink_transposes(graph);
  tidy_up(graph, {fuse_activation, fuse_linear, fuse_rope, fold_into_attention, fold_into_weights, fold_padding});
  split_linears(graph);
  tidy_up(graph, {fold_into_weights});
  share_duplicates(graph);
}

}  // namespace hexport
