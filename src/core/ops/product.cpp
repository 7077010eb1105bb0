#include "core/ops/product.h"

#include "core/ops/dot.h"
#include "core/ops/indexing.h"

namespace hexport {
namespace {

Shape batch_of(const Type& matrices) { return matrices.shape.part(0, matrices.rank() - 2); }

}  // namespace

Result<Type> Linear::infer(Inputs in) const {
  HEXPORT_TRY(in.expect_floats(2, 1));
  const View &x = in[0], &weights = in[1], &bias = in[2];
  HEXPORT_REQUIRE(x.rank() >= 1 && weights.rank() == 2 && weights.shape[1] == x.shape[-1],
                  "the weights do not fit the input");
  HEXPORT_REQUIRE(is_absent_or_vector(bias, weights.shape[0]), "the bias does not fit the weights");
  return Type{DType::kF32, x.shape.with(-1, weights.shape[0])};
}

void Linear::reference(Inputs in, MutableView out) const {
  const View &x = in[0], &weights = in[1], &bias = in[2];
  const int64_t depth = x.shape[-1];
  auto* y = out.as<float>();
  for (int64_t row = 0; row < x.shape.rows(); ++row) {
    for (int64_t column = 0; column < out.shape[-1]; ++column) {
      const double sum = dot(x.as<float>() + row * depth, weights.as<float>() + column * depth, depth);
      *y++ = static_cast<float>(bias.present() ? sum + bias.as<float>()[column] : sum);
    }
  }
}

Result<Type> MatMul::infer(Inputs in) const {
  HEXPORT_TRY(in.expect_floats(2));
  const View &a = in[0], &b = in[1];
  HEXPORT_REQUIRE(a.rank() >= 2 && b.rank() >= 2, "both inputs need two axes or more");
  HEXPORT_REQUIRE(a.shape[-1] == b.shape[transposed ? -1 : -2], "the inner dimensions differ");
  const Result<Shape> batch = broadcast(batch_of(a), batch_of(b));
  HEXPORT_TRY(batch);
  return Type{DType::kF32, *batch + Shape{a.shape[-2], b.shape[transposed ? -2 : -1]}};
}

void MatMul::reference(Inputs in, MutableView out) const {
  const int64_t rows = out.shape[-2], columns = out.shape[-1], depth = in[0].shape[-1];
  const Dims a_strides = broadcast_strides(batch_of(in[0]), batch_of(out));
  const Dims b_strides = broadcast_strides(batch_of(in[1]), batch_of(out));
  auto* y = out.as<float>();
  for_each_index(batch_of(out), [&](const Dims& index) {
    const float* a = in[0].as<float>() + offset_of(index, a_strides) * rows * depth;
    const float* b = in[1].as<float>() + offset_of(index, b_strides) * columns * depth;
    for (int64_t row = 0; row < rows; ++row, a += depth) {
      for (int64_t column = 0; column < columns; ++column) {
        *y++ = static_cast<float>(transposed ? dot(a, b + column * depth, depth) : dot(a, b + column, depth, columns));
      }
    }
  });
}

}  // namespace hexport
