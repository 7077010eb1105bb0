#include "core/ops/normalize.h"

#include <cmath>
#include <numeric>

namespace hexport {

Result<Type> Norm::infer(Inputs in) const {
  HEXPORT_TRY(in.expect_floats(1, 2));
  HEXPORT_REQUIRE(in[0].rank() >= 1, "a scalar has no axis to normalize");
  HEXPORT_REQUIRE(is_absent_or_vector(in[1], in[0].shape[-1]) && is_absent_or_vector(in[2], in[0].shape[-1]),
                  "the gain or the bias does not fit the last axis");
  return Type(in[0]);
}

void Norm::reference(Inputs in, MutableView out) const {
  const View &gain = in[1], &bias = in[2];
  const int64_t width = out.shape[-1];
  for (int64_t first = 0; first < out.count(); first += width) {
    const float* x = in[0].as<float>() + first;
    const double mean = center ? std::accumulate(x, x + width, 0.0) / width : 0;
    double squares = 0;
    for (int64_t i = 0; i < width; ++i) squares += (x[i] - mean) * (x[i] - mean);
    const double deviation = std::sqrt(squares / width + epsilon);
    for (int64_t i = 0; i < width; ++i) {
      const double y = (x[i] - mean) / deviation * (gain.present() ? gain.as<float>()[i] : 1);
      out.as<float>()[first + i] = static_cast<float>(bias.present() ? y + bias.as<float>()[i] : y);
    }
  }
}

Result<Type> GroupNorm::infer(Inputs in) const {
  HEXPORT_TRY(in.expect_floats(1, 2));
  HEXPORT_REQUIRE(in[0].rank() == 4, "the input must be [batch, height, width, channels]");
  const int64_t channels = in[0].shape[3];
  HEXPORT_REQUIRE(groups > 0 && channels % groups == 0, "the groups do not divide the channels");
  HEXPORT_REQUIRE(is_absent_or_vector(in[1], channels) && is_absent_or_vector(in[2], channels),
                  "the gain and the bias must be as long as the last axis");
  return Type(in[0]);
}

void GroupNorm::reference(Inputs in, MutableView out) const {
  const int64_t channels = out.shape[3], width = channels / groups, pixels = out.shape[1] * out.shape[2];
  for (int64_t group = 0; group < out.shape[0] * groups && out.count() > 0; ++group) {
    const int64_t first = group % groups * width, start = group / groups * pixels * channels;
    const auto for_each_element = [&](const auto& visit) {
      for (int64_t pixel = 0; pixel < pixels; ++pixel) {
        for (int64_t c = first; c < first + width; ++c) visit(start + pixel * channels + c, c);
      }
    };
    const auto* x = in[0].as<float>();
    double mean = 0, variance = 0;
    for_each_element([&](int64_t at, int64_t) { mean += x[at]; });
    mean /= pixels * width;
    for_each_element([&](int64_t at, int64_t) { variance += (x[at] - mean) * (x[at] - mean); });
    const double scale = 1 / std::sqrt(variance / (pixels * width) + epsilon);
    for_each_element([&](int64_t at, int64_t c) {
      const double gain = in[1].present() ? in[1].as<float>()[c] : 1, bias = in[2].present() ? in[2].as<float>()[c] : 0;
      out.as<float>()[at] = static_cast<float>((x[at] - mean) * scale * gain + bias);
    });
  }
}

Result<Type> Softmax::infer(Inputs in) const {
  HEXPORT_TRY(in.expect_floats(1));
  HEXPORT_REQUIRE(in[0].rank() >= 1, "a scalar has no axis to normalize");
  HEXPORT_REQUIRE(scale > 0, "the scale must be positive");
  return Type(in[0]);
}

void Softmax::reference(Inputs in, MutableView out) const {
  const int64_t width = out.shape[-1];
  for (int64_t first = 0; first < out.count(); first += width) {
    const float* x = in[0].as<float>() + first;
    const double largest = *std::max_element(x, x + width);
    const auto weight = [&](int64_t i) { return std::exp((x[i] - largest) * scale); };
    double total = 0;
    for (int64_t i = 0; i < width; ++i) total += weight(i);
    for (int64_t i = 0; i < width; ++i) out.as<float>()[first + i] = static_cast<float>(weight(i) / total);
  }
}

}  // namespace hexport
