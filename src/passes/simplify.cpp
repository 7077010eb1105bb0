#include "passes/simplify.h"

#include "graph/rewrite.h"
#include "passes/rules.h"

namespace hexport {

void simplify(Graph& graph) { rewrite(graph, {fold_constants, merge_layout_ops, fold_into_weights}); }

}  // namespace hexport
