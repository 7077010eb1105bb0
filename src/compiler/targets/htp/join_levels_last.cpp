#include "compiler/ir/build.h"
#include "compiler/ir/layer.h"
#include "compiler/passes/operands.h"
#include "compiler/targets/htp/legalize.h"
#include "core/ops/layout.h"
#include "core/ops/normalize.h"

namespace hexport::htp {
namespace {

/// The images whose pixels are listed, one level after another, in [batch, pixels, channels]. Empty for anything else.
std::vector<Value> levels_of(Value joined) {
  if (joined.op() != Op(Concat{1}) || joined.rank() != 3 || joined.uses() != 1) return {};
  std::vector<Value> images;
  for (const Value pixels : joined.inputs()) {
    const Value image = before_reshape(pixels);
    if (image.rank() != 4 || image.shape()[0] != pixels.shape()[0]) return {};
    images.push_back(image);
  }
  return images;
}

Value applied_to(Value root, Value x) {
  std::vector<Value> inputs = root.inputs();
  inputs[0] = x;
  return add_op(root.op(), inputs);
}

}  // namespace

// A detector's head lists the pixels of all its levels and then decodes them. As images they fill the tiles far better.
Value join_levels_last(Value root) {
  const Value x = root.input(0);
  if (!(root.is<Softmax>() || root.is<Unary>() || is_pointwise(root)) || x.uses() != 1 || root.node().on_host)
    return {};
  const int64_t depth = x.shape().rank() > 0 ? x.shape()[-1] : 0;
  if (const auto turn = x.as<Transpose>(); turn && turn->order[-1] == x.rank() - 1) {
    if (levels_of(before_reshape(x.input(0))).empty()) return {};
    return transpose(applied_to(root, x.input(0)), turn->order);
  }

  const Value joined = before_reshape(x);
  std::vector<Value> levels = levels_of(joined);
  if (levels.empty() || depth == 0 || joined.shape()[2] % depth != 0) return {};
  for (int index = 0; Value & level : levels) {
    const Shape pixels = joined.input(index++).shape();
    if (level.shape().count_after(1) % depth != 0) return {};
    level = reshape(applied_to(root, reshape(level, {pixels[0], level.shape()[1], -1, depth})), pixels.with(2, -1));
  }
  return reshape(concat(levels, 1), root.shape());
}

}  // namespace hexport::htp
