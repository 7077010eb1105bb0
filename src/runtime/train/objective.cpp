#include "runtime/train/objective.h"

#include <algorithm>
#include <cmath>

namespace hexport::train {

Objective::Objective(const Examples& examples, Span<const int64_t> training, const Kernels& kernels)
    : examples_(examples), kernels_(kernels) {
  if (examples.loss == Loss::kSquaredError) scaling_.emplace(examples.targets, training);
}

void Objective::differentiate(Span<const int64_t> rows, float* outputs, FitScore& totals) const {
  // Smaller ones change nothing, and their products would be subnormal, which is slow.
  constexpr float kLeastDerivative = 1e-12f;
  const int64_t width = examples_.outputs;
  const float share = 1 / static_cast<float>(rows.size());
  std::vector<float> scaled_targets(width);
  for (const int64_t row : rows) {
    scaling_ ? squared_error(row, outputs, scaled_targets.data(), totals) : cross_entropy(row, outputs, totals);
    outputs = std::transform(outputs, outputs + width, outputs, [=](float derivative) {
      return std::abs(derivative) < kLeastDerivative ? 0 : derivative * share;
    });
  }
}

void Objective::cross_entropy(int64_t row, float* logits, FitScore& totals) const {
  const int64_t answer = examples_.classes[row], top = std::max_element(logits, logits + examples_.outputs) - logits;
  const double behind = double{logits[top]} - logits[answer];
  kernels_.softmax(logits, 1, logits, examples_.outputs);
  totals.loss += behind - std::log(double{logits[top]});  // By way of the top, whose probability cannot underflow.
  totals.accuracy += top == answer ? 1 : 0;
  logits[answer] -= 1;
}

void Objective::squared_error(int64_t row, float* outputs, float* scaled_targets, FitScore& totals) const {
  const int64_t width = examples_.outputs;
  scaling_->apply(&examples_.targets.values()[row * width], scaled_targets);
  for (int64_t i = 0; i < width; ++i) {
    const float error = outputs[i] - scaled_targets[i];
    const double unscaled = error * scaling_->unit(i);
    totals.loss += unscaled * unscaled / static_cast<double>(width);
    outputs[i] = 2 * error / static_cast<float>(width);
  }
}

double Objective::loss_of_guessing() const {
  const auto width = static_cast<double>(examples_.outputs);
  if (!scaling_) return std::log(width);
  double variance = 0;
  for (int64_t i = 0; i < examples_.outputs; ++i) variance += scaling_->unit(i) * scaling_->unit(i) / width;
  return variance;
}

void Objective::unscale(Layer& last) const {
  if (scaling_) scaling_->fold_into_last(last);
}

}  // namespace hexport::train
