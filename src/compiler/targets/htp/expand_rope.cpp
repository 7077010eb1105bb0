#include "compiler/ir/build.h"
#include "compiler/ir/layer.h"
#include "compiler/passes/operands.h"
#include "compiler/targets/htp/legalize.h"
#include "core/ops/attention.h"

namespace hexport::htp {
namespace {

/// Swaps the halves of each head along an axis.
Value swap_halves(Value x, int64_t axis, int64_t depth) {
  std::vector<Value> parts;
  for (int64_t head = 0; head < x.shape()[axis]; head += depth) {
    parts.push_back(slice(x, axis, head + depth / 2, depth / 2));
    parts.push_back(slice(x, axis, head, depth / 2));
  }
  return concat(parts, axis);
}

}  // namespace

// QNN's own RotaryEmbedding has no cost model, so its time cannot be known without a board.
Value expand_rope(Formulation::Rotation how, Value root) {
  if (!root.is<Rope>()) return {};
  const Value x = root.input(0);
  const int64_t tokens = x.shape()[-2], depth = root.input(1).shape()[1];
  const auto widen = [&](Value table) {
    const Value all_heads = concat(std::vector(x.shape()[-1] / depth, slice(table, 0, 0, tokens)), 1);
    return reshape(all_heads, with_rank(all_heads.shape(), x.rank()));
  };
  Tensor signs = Tensor::filled({depth}, 1);
  std::fill_n(signs.writable().begin(), depth / 2, -1.0f);
  const Value cos = widen(root.input(1)), sin = widen(root.input(2) * root.graph().add_constant(signs));

  using enum Formulation::Rotation;
  if (how == kSwappedHalves || !is_plain_linear(x)) return x * cos + swap_halves(x, -1, depth) * sin;

  // The matrix unit is idle more than the vector units are, so projecting twice can cost less than moving the halves.
  const Value source = x.input(0), weights = x.input(1), bias = x.graph().add_constant(bias_of(x.graph(), x.id()));
  const Value swapped_weights = swap_halves(weights, 0, depth), swapped_bias = swap_halves(bias, 0, depth);
  if (how == kSecondProjection) return x * cos + linear(source, swapped_weights, swapped_bias) * sin;
  const Value both = linear(source, concat({weights, swapped_weights}, 0), concat({bias, swapped_bias}, 0));
  const Value terms = both * concat({cos, sin}, -1);
  const int64_t width = x.shape()[-1];
  return slice(terms, -1, 0, width) + slice(terms, -1, width, width);
}

}  // namespace hexport::htp
