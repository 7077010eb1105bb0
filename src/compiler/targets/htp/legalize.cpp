#include "compiler/targets/htp/legalize.h"

#include "compiler/ir/build.h"
#include "compiler/ir/edges.h"
#include "compiler/ir/rewrite.h"
#include "compiler/passes/rules.h"
#include "compiler/quant/masks.h"
#include "core/ops/cast.h"

namespace hexport::htp {
namespace {

/// Activations are unsigned on the NPU. Moving a signed type's zero point with its codes changes no value.
Value keep_source_encoding(Value root) {
  const auto dequantize = root.as<Dequantize>();
  const auto quantize = root.input(0).as<Quantize>();
  if (!dequantize || !quantize || dequantize->scale != quantize->scale ||
      dequantize->zero_point != quantize->zero_point)
    return {};
  const auto zero_point = static_cast<int32_t>(quantize->zero_point - Encoding{quantize->dtype}.lowest_code());
  const Value cast = add_op(Cast{}, {root.input(0).input(0)});
  cast.node().encoding = {size_of(quantize->dtype) == 1 ? DType::kU8 : DType::kU16, {quantize->scale}, zero_point};
  return cast;
}

/// On the way to a mask, values span more than any encoding holds.
void prepare_masks_on_host(Graph& graph) {
  const std::vector<bool> prepares = find_ancestors(graph, find_masks(graph));
  for (NodeId id = 0; id < graph.size(); ++id) graph[id].on_host |= prepares[id] && graph[id].op;
}

}  // namespace

Graph legalize(Graph graph, const Formulation& formulation) {
  rewrite_once(graph,
               {keep_source_encoding, narrow_choices, narrow_indices, tame_attention, fuse_prelu, weigh_samples});
  rewrite(graph, {fold_constants, fold_into_weights});
  if (formulation.projects_before_enlarging) rewrite_once(graph, {project_before_enlarging});
  if (formulation.joins_levels_last) rewrite(graph, {merge_layout_ops, join_levels_last});
  if (formulation.gates_weights) rewrite_once(graph, {gate_weights});
  if (formulation.stacks_few_queries) rewrite_once(graph, {stack_few_queries});
  rewrite(graph, {fold_constants, expand_missing_ops, expand_logic, reduce_rank, merge_layout_ops});
  if (formulation.host_cuts_patches) rewrite_once(graph, {cut_patches});
  rewrite(graph, {fold_constants, std::bind_front(split_heads, formulation.heads)});
  rewrite_once(graph, {std::bind_front(expand_rope, formulation.rotation)});
  rewrite(graph, {fold_constants, merge_layout_ops, as_sequence});
  graph = fold_tokens(graph, formulation);
  if (formulation.narrow_rows_for_wide_layers) rewrite_once(graph, {narrow_rows_for_wide_layer});
  rewrite_once(graph, {expand_silu});
  prepare_masks_on_host(graph);
  share_duplicates(graph);  // All blocks then read one copy of RoPE's tables.
  rewrite(graph, {fold_constants, merge_layout_ops});
  if (formulation.merged_projections) {
    graph = merge_projections(graph);
    rewrite(graph, {fold_constants, merge_layout_ops});
  }
  share_with_host(graph);
  return graph;
}

}  // namespace hexport::htp
