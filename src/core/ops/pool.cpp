#include "core/ops/pool.h"

#include <cmath>

#include "core/ops/indexing.h"

namespace hexport {

const char* name_of(Pool::Function function) {
  constexpr const char* kNames[] = {"max", "mean", "mean_with_padding"};
  return kNames[static_cast<size_t>(function)];
}

Result<Type> Pool::infer(Inputs in) const {
  HEXPORT_TRY(in.expect_floats(1));
  const Shape& x = in[0].shape;
  const Result<Dims> positions = window.positions(x, kernel);
  HEXPORT_TRY(positions);
  // No weights bound this kernel's size, so padding could otherwise buy any amount of work.
  constexpr int64_t kSlack = 64;
  HEXPORT_REQUIRE(kernel[0] <= 2 * x[1] + kSlack && kernel[1] <= 2 * x[2] + kSlack,
                  "the kernel is far larger than the input");
  return Type{DType::kF32, Shape{x[0]} + *positions + Shape{x[3]}};
}

void Pool::reference(Inputs in, MutableView out) const {
  const View& x = in[0];
  const Dims strides = x.shape.strides();
  auto* y = out.as<float>();
  for_each_index(out.shape, [&](const Dims& at) {
    double sum = 0, largest = -HUGE_VAL, inside = 0;
    for_each_index(kernel, [&](const Dims& tap) {
      const int64_t row = window.source(0, at[1], tap[0]), column = window.source(1, at[2], tap[1]);
      if (row < 0 || row >= x.shape[1] || column < 0 || column >= x.shape[2]) return;
      const double value = x.as<float>()[offset_of({at[0], row, column, at[3]}, strides)];
      sum += value;
      largest = std::max(largest, value);
      ++inside;
    });
    const double count = function == Function::kMean ? inside : static_cast<double>(kernel.count());
    *y++ = static_cast<float>(function == Function::kMax ? largest : sum / count);
  });
}

}  // namespace hexport
