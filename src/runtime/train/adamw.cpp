#include "runtime/train/adamw.h"

#include <algorithm>
#include <cmath>

#include "core/steps/tasks.h"

namespace hexport::train {
namespace {

constexpr double kMeanMemory = 0.9, kSquareMemory = 0.999;
constexpr float kEpsilon = 1e-8f;

/// A dead unit's moments would decay into subnormal numbers, which take x86 a hundred times as long. This is far below
/// what kEpsilon lets count, and its square is still normal.
constexpr float kNegligible = 1e-15f;

struct Update {
  float kept;          ///< What the decay leaves of a parameter.
  float step;          ///< The learning rate, and the correction of the mean's bias.
  float square_scale;  ///< The correction of the square's.
};

void apply(Update update, const float* gradients, float* __restrict means, float* __restrict squares,
           float* __restrict parameters, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    const float gradient = gradients[i];
    const float mean = means[i] + float{1 - kMeanMemory} * (gradient - means[i]);
    const float square = squares[i] + float{1 - kSquareMemory} * (gradient * gradient - squares[i]);
    means[i] = std::abs(mean) < kNegligible ? 0 : mean;
    squares[i] = square < kNegligible * kNegligible ? 0 : square;
    parameters[i] =
        parameters[i] * update.kept - update.step * mean / (std::sqrt(square * update.square_scale) + kEpsilon);
  }
}

}  // namespace

AdamW::AdamW(const std::vector<int64_t>& widths, double weight_decay, Parallel& parallel)
    : means_(zero_layers(widths)), squares_(means_), weight_decay_(weight_decay), parallel_(parallel) {}

void AdamW::step(Layers& layers, const Layers& gradients, double learning_rate) {
  mean_bias_ *= kMeanMemory;
  square_bias_ *= kSquareMemory;
  for (const auto part : {&Layer::weights, &Layer::bias}) {
    const Update update{.kept = static_cast<float>(part == &Layer::bias ? 1 : 1 - learning_rate * weight_decay_),
                        .step = static_cast<float>(learning_rate / (1 - mean_bias_)),
                        .square_scale = static_cast<float>(1 / (1 - square_bias_))};
    for (size_t index = 0; index < layers.size(); ++index) {
      for_each_range(parallel_, std::ssize(layers[index].*part), 1, [&](int64_t first, int64_t count) {
        const auto of = [&](auto& all) { return (all[index].*part).data() + first; };
        apply(update, of(gradients), of(means_), of(squares_), of(layers), count);
      });
    }
  }
}

double schedule(int64_t step, int64_t steps) {
  constexpr int64_t kWarmUpParts = 20;  // Adam's first steps rest on few gradients, and at full size kill units.
  const int64_t warm_up = ceil_div(steps, kWarmUpParts);
  return std::min(static_cast<double>(step + 1) / static_cast<double>(warm_up),
                  static_cast<double>(steps - step) / static_cast<double>(steps - warm_up + 1));
}

}  // namespace hexport::train
