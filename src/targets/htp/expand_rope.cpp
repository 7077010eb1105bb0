#include "graph/build.h"
#include "ops/attention.h"
#include "ops/product.h"
#include "targets/htp/legalize.h"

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
Value expand_rope(Value root) {
  if (!root.is<Rope>()) return {};
  const Value x = root.input(0);
  const int64_t tokens = x.shape()[-2], depth = root.input(1).shape()[1];
  const auto widen = [&](Value table) {
    const Value all_heads = concat(std::vector(x.shape()[-1] / depth, slice(table, 0, 0, tokens)), 1);
    return reshape(all_heads, Shape::filled(x.rank() - 2, 1) + all_heads.shape());
  };
  Tensor signs = Tensor::filled({depth}, 1);
  std::fill_n(signs.writable().begin(), depth / 2, -1.0f);
  const Value cos = widen(root.input(1)), sin = widen(root.input(2) * root.graph().add_constant(signs));

  // The matrix unit is idle more than the vector units are: projecting twice costs less than moving the halves.
  if (x.is<Linear>() && x.input(1).is_constant()) {
    const Value bias = x.input(2) ? swap_halves(x.input(2), 0, depth) : Value();
    return x * cos + linear(x.input(0), swap_halves(x.input(1), 0, depth), bias) * sin;
  }
  return x * cos + swap_halves(x, -1, depth) * sin;
}

}  // namespace hexport::htp
