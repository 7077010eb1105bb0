#include "compiler/export/exact_head.h"

#include "compiler/ir/build.h"
#include "compiler/ir/layer.h"
#include "compiler/ir/rewrite.h"
#include "compiler/simulator/host_machine.h"
#include "compiler/targets/htp/quantize.h"
#include "core/ops/cast.h"
#include "core/ops/product.h"
#include "support/common/failure.h"

namespace hexport {

bool is_rough_head(const Graph& head) { return head.outputs().size() > 1; }

Graph exact_head(const Graph& rough, const Tensor& table, const qnn::Chip& chip) {
  const auto& [name, logits] = rough.outputs()[0];
  const NodeId turn = rough.outputs()[1].node;  // The layer that gives what the table is multiplied by.
  if (!rough[turn].op.is<Linear>() || !table.present()) fail("the bundle is damaged: its head is malformed");
  const HostMachine machine(0);
  const Tensor floats = table.to(DType::kF32);

  Graph head;
  const Value normed = append_graph(head, rough)[rough[turn].inputs[0]];
  head.set_scope_of(rough[logits]);
  const Value weights = head.add_constant(evaluate(MatMul{}, {floats, rough[rough[turn].inputs[1]].tensor()}, machine));
  const Value bias = head.add_constant(evaluate(Linear{}, {bias_of(rough, turn), floats}, machine));
  const Value encoded = add_op(Cast{}, {linear(normed, weights, bias)});
  encoded.node().encoding = rough[logits].encoding;
  head.add_output(name, encoded);
  head = head.pruned();
  return htp::quantize(head, {.precisions = std::vector(head.size(), htp::kW8A16)}, chip);
}

}  // namespace hexport
