#include "runtime/train/fit.h"

#include <set>

#include "common/expect_failure.h"
#include "common/tensors.h"
#include "runtime/train/adamw.h"
#include "runtime/train/objective.h"
#include "support/platform/cpu.h"

namespace hexport::train {
namespace {

/// The mean cross-entropy, plainly and in double precision.
double loss_of(const Layers& layers, const Examples& examples) {
  double total = 0;
  for (int64_t row = 0; row < examples.count(); ++row) {
    const Span<const float> features = examples.features.values().subspan(row * layers[0].inputs, layers[0].inputs);
    std::vector<double> values(features.begin(), features.end());
    for (const Layer& layer : layers) {
      std::vector<double> sums(layer.bias.begin(), layer.bias.end());
      for (size_t at = 0; at < layer.weights.size(); ++at) {
        const double value = values[at % layer.inputs];
        sums[at / layer.inputs] += layer.weights[at] * (&layer == layers.data() ? value : std::max(value, 0.0));
      }
      values = sums;
    }
    double exponentials = 0;
    for (const double logit : values) exponentials += std::exp(logit);
    total += std::log(exponentials) - values[examples.classes[row]];
  }
  return total / static_cast<double>(examples.count());
}

Tensor classes_in_turn(int64_t count, int64_t classes) {
  std::vector<int64_t> y(count);
  for (int64_t row = 0; row < count; ++row) y[row] = row % classes;
  return Tensor::of({count}, y);
}

TEST(Backpropagation, AgreesWithFiniteDifferences) {
  const std::vector<int64_t> widths{5, 19, 7, 3}, rows{0, 1, 2, 3, 4, 5};
  const Examples examples(Noise()({6, 5}), classes_in_turn(6, 3), {});
  Random random(1);
  Layers layers = random_layers(widths, random);
  Serial serial;
  const Kernels& kernels = kernels_for(best_isa());
  Backpropagation passes(widths, 9, kernels, serial);
  std::ranges::copy(examples.features.values(), passes.input());
  FitScore totals;
  Objective(examples, rows, kernels).differentiate(rows, passes.forward(layers, 6), totals);
  EXPECT_NEAR(totals.loss / 6, loss_of(layers, examples), 1e-6);

  const Layers& gradients = passes.backward(layers, 6);
  constexpr float kNudge = 0x1p-16f;
  for (size_t index = 0; index < layers.size(); ++index) {
    for (const auto part : {&Layer::weights, &Layer::bias}) {
      for (size_t at = 0; at < (layers[index].*part).size(); ++at) {
        Layers up = layers, down = layers;
        const double distance = double{(up[index].*part)[at] += kNudge} - ((down[index].*part)[at] -= kNudge);
        ASSERT_NEAR((gradients[index].*part)[at], (loss_of(up, examples) - loss_of(down, examples)) / distance, 1e-6);
      }
    }
  }
}

TEST(AdamW, StepsAsPyTorchDoes) {
  Serial serial;
  AdamW optimizer({1, 1}, 0.1, serial);
  Layers layers{{1, 1, {1.0f}, {1.0f}}};
  for (const float gradient : {0.5f, -2.0f, 0.25f}) optimizer.step(layers, {{1, 1, {gradient}, {gradient}}}, 0.1);
  // From torch.optim.AdamW with lr=0.1, and a weight_decay of 0.1 and of 0.
  EXPECT_NEAR(layers[0].weights[0], 0.96292032, 1e-6);
  EXPECT_NEAR(layers[0].bias[0], 0.99119083, 1e-6);
}

TEST(Split, HoldsOutAShareOfEachClassButNeverAWholeOne) {
  std::vector<int64_t> y(121, 0);
  std::fill_n(y.begin(), 20, 1);
  y.back() = 2;
  const Examples examples(Noise()({121, 2}), Tensor::of({121}, y), {});
  for (const double share : {0.1, 0.5, 0.9}) {
    Random random(0);
    const auto [training, validation] = split(examples, share, random);
    const auto held_out = [&](int64_t wanted) {
      return std::ranges::count(validation, wanted, [&](int64_t row) { return y[row]; });
    };
    EXPECT_NEAR(held_out(0), share * 100, 1);
    EXPECT_NEAR(held_out(1), share * 20, 1);
    EXPECT_EQ(held_out(2), 0);
    std::set<int64_t> all(training.begin(), training.end());
    all.insert(validation.begin(), validation.end());
    EXPECT_EQ(all.size(), y.size());
    EXPECT_EQ(training.size() + validation.size(), y.size());
  }
}

TEST(Fit, StopsWhenProgressSaysSo) {
  FitOptions options{.hidden = {4}, .epochs = 10};
  options.progress = [](const FitEpoch& epoch, int epochs) { return epochs == 10 && epoch.number < 3; };
  const FitReport report = fit(Noise()({40, 3}), classes_in_turn(40, 2), options);
  EXPECT_TRUE(report.cancelled);
  EXPECT_EQ(report.history.size(), 3);
  EXPECT_FALSE(report.onnx.empty());
}

TEST(Fit, RefusesANetworkBeyondItsLimitAtOnce) {
  EXPECT_FAILURE(fit(Noise()({4, 3}), classes_in_turn(4, 2), {.hidden = {100'000'000, 100'000'000}}), "limit of 100");
}

}  // namespace
}  // namespace hexport::train
