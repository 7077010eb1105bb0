#include "compiler/ir/build.h"
#include "compiler/passes/operands.h"
#include "compiler/passes/rules.h"
#include "core/ops/layout.h"
#include "core/ops/product.h"

namespace hexport {
namespace {

Value linear_of_product(Value x, Value matrix, bool transposed) {
  if (!matrix.is_constant() || matrix.rank() != 2) return {};
  if (transposed) return linear(x, matrix);
  // Scales along the first axis would be those of the inputs, and a Linear's are those of its outputs.
  if (matrix.node().encoding.per_channel()) return {};
  return linear(x, compute(Transpose{{1, 0}}, {matrix}));
}

Value unflatten_linear(Value root) {
  constexpr int kMaxNpuRank = 4;
  const Value layer = root.input(0);
  if (!layer.is<Linear>() || layer.uses() != 1 || layer.rank() != 2 || !layer.input(0).is<Reshape>()) return {};
  if (root.rank() < 2 || root.rank() > kMaxNpuRank || root.shape()[-1] != layer.shape()[-1]) return {};
  root.graph().set_scope(layer.node().name);
  const Value x = reshape(layer.input(0).input(0), root.shape().with(-1, layer.input(0).shape()[-1]));
  return linear(x, layer.input(1), layer.input(2));
}

}  // namespace

Value fuse_linear(Value root) {
  if (const auto product = root.as<MatMul>()) {
    return linear_of_product(root.input(0), root.input(1), product->transposed);
  }
  return root.is<Reshape>() ? unflatten_linear(root) : Value();
}

}  // namespace hexport
