#include "compiler/ir/build.h"
#include "compiler/passes/axis_order.h"
#include "compiler/passes/rules.h"
#include "core/ops/conv.h"
#include "core/ops/layout.h"

namespace hexport {

Value fold_padding(Value root) {
  std::optional<Conv> conv = root.as<Conv>();
  if (!conv) return {};
  // A model's input is padded before it is turned channel-last.
  const std::optional<Transpose> turn = root.input(0).as<Transpose>();
  const Value padded = turn ? root.input(0).input(0) : root.input(0);
  const std::optional<Pad> pad = padded.as<Pad>();
  if (!pad || pad->value != 0) return {};
  const Dims order = turn ? turn->order : Dims::iota(4);
  const Dims before = permuted(pad->before, order), after = permuted(pad->after, order);
  if (before[0] + after[0] + before[3] + after[3] != 0) return {};

  for (int axis = 0; axis < 2; ++axis) {
    conv->window.pads_before[axis] += before[axis + 1];
    conv->window.pads_after[axis] += after[axis + 1];
  }
  return add_op(*conv, {transpose(padded.input(0), order), root.input(1), root.input(2)});
}

}  // namespace hexport
