#include "compiler/quant/agreement.h"

#include <cmath>

#include "core/ops/dot.h"

namespace hexport {

std::vector<double> row_cosines(const Tensor& actual, const Tensor& expected) {
  const int64_t width = expected.shape().rank() == 0 ? 1 : expected.shape()[-1];
  std::vector<double> cosines;
  for (int64_t first = 0; first < expected.count(); first += width) {
    const float *a = &actual.values()[first], *b = &expected.values()[first];
    const double aa = dot(a, a, width), bb = dot(b, b, width);
    const double cosine = aa == 0 && bb == 0 ? 1 : dot(a, b, width) / std::sqrt(aa * bb);
    cosines.push_back(std::isfinite(cosine) ? cosine : 0);
  }
  return cosines;
}

}  // namespace hexport
