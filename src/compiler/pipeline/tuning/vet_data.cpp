#include <numeric>

#include "compiler/pipeline/tuning/choices.h"
#include "support/common/failure.h"
#include "support/common/tensor.h"
#include "support/common/text.h"

namespace hexport {
namespace {

constexpr size_t kFewInputs = 8;
constexpr size_t kVettedInputs = 16;

bool is_flat(const Tensor& input) {
  const Span<const float> values = input.values();
  // A photo of one colour is a run of equal values for each channel.
  return values.size() > 8 && std::transform_reduce(values.begin() + 1, values.end(), values.begin(), size_t{0},
                                                    std::plus(), std::not_equal_to()) < 3;
}

}  // namespace

Range range_of_pixels(const Preprocessing& steps) {
  Range range;
  for (size_t c = 0; c < 3; ++c)
    range.include(std::array{-steps.mean[c] / steps.std[c], (255 * steps.rescale - steps.mean[c]) / steps.std[c]});
  return range;
}

void vet_calibration_data(const Component& model, const Dataset& data, Reporter& reporter) {
  if (data.size == 0) return;
  const Dataset vetted = spread(data, kVettedInputs);
  Range range;
  bool varied = false, whole_numbers = true;
  for (size_t sample = 0; sample < vetted.size; ++sample) {
    const std::vector<Tensor> inputs = vetted.load(sample);
    for (const Tensor& input : inputs) varied = varied || !is_flat(input.to(DType::kF32));
    const Tensor first = inputs.at(0).to(DType::kF32);
    range.include(first.values());
    whole_numbers = whole_numbers && holds_whole_numbers(first);
  }
  if (!varied)
    fail(
        "the calibration inputs are blank: each has the same value throughout\n  calibrate on inputs like those that "
        "the model will meet");

  if (model.preprocessing && range.magnitude() > 8 * range_of_pixels(*model.preprocessing).magnitude()) {
    fail(
        "the calibration inputs range from {:g} to {:g}, but this model takes normalized pixels within {:.1f} of zero\n"
        "  give it the photos themselves, or arrays that have been preprocessed",
        range.low, range.high, range_of_pixels(*model.preprocessing).magnitude());
  }
  const Type& input = model.graph()[model.graph().inputs().at(0)].type;
  if (!model.preprocessing && input.dtype == DType::kF32 && input.rank() == 4 && whole_numbers && range.low == 0 &&
      range.high > 100 && range.high <= 255) {
    reporter.warn(
        "the calibration inputs look like raw pixels, from 0 to 255\n  most models take them normalized: if this one "
        "does, give photos with --mean and --std");
  }
  if (data.size * model.batch() < kFewInputs) {
    reporter.warn(
        fmt::format("only {} to calibrate on: other inputs may be clipped, and the accuracy reported is unsure\n  a "
                    "few dozen typical ones are enough",
                    (model.batch() > 1 ? "up to " : "") + counted(data.size * model.batch(), "input")));
  }
}

}  // namespace hexport
