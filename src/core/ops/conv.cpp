#include "core/ops/conv.h"

#include "core/ops/dot.h"
#include "core/ops/indexing.h"

namespace hexport {

Result<Type> Conv::infer(Inputs in) const {
  HEXPORT_TRY(in.expect_floats(2, 1));
  const View &x = in[0], &weights = in[1], &bias = in[2];
  HEXPORT_REQUIRE(weights.rank() == 4, "the weights must be [out, height, width, in]");
  // Empty weights would not bound the kernel's size, and so the work.
  HEXPORT_REQUIRE(weights.shape[3] > 0, "the input must have a channel");
  const Result<Dims> positions = window.positions(x.shape, weights.shape.part(1, 3));
  HEXPORT_TRY(positions);
  HEXPORT_REQUIRE(
      are_extents({groups}, 1, 1) && weights.shape[0] % groups == 0 && weights.shape[3] * groups == x.shape[3],
      "the weights and groups do not fit the input's channels");
  HEXPORT_REQUIRE(is_absent_or_vector(bias, weights.shape[0]), "the bias does not fit the weights");
  return Type{DType::kF32, Shape{x.shape[0]} + *positions + Shape{weights.shape[0]}};
}

void Conv::reference(Inputs in, MutableView out) const {
  const View &x = in[0], &weights = in[1], &bias = in[2];
  const Dims x_strides = x.shape.strides(), weight_strides = weights.shape.strides();
  const int64_t depth = weights.shape[3];
  auto* y = out.as<float>();
  for_each_index(out.shape, [&](const Dims& at) {
    const int64_t channel = at[3];
    const int64_t group = channel / (out.shape[3] / groups);
    double sum = bias.present() ? bias.as<float>()[channel] : 0;
    for_each_index(weights.shape.part(1, 3), [&](const Dims& tap) {
      const int64_t row = window.source(0, at[1], tap[0]), column = window.source(1, at[2], tap[1]);
      if (row < 0 || row >= x.shape[1] || column < 0 || column >= x.shape[2]) return;
      sum += dot(x.as<float>() + offset_of({at[0], row, column, group * depth}, x_strides),
                 weights.as<float>() + offset_of({channel, tap[0], tap[1]}, weight_strides), depth);
    });
    *y++ = static_cast<float>(sum);
  });
}

}  // namespace hexport
