#include "runtime/train/scaling.h"

#include <algorithm>
#include <cmath>

namespace hexport::train {
namespace {

/// Of the values that are not zero; 0 if all are.
double median_of_nonzero(std::vector<double> values) {
  std::erase(values, 0.0);
  if (values.empty()) return 0;
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

/// Whether the columns seem to be in one unit, as pixels are and a table of ages and incomes is not.
bool are_alike(const std::vector<double>& ranges) {
  constexpr double kFactor = 4, kMostOthers = 0.1;  // Room for the corners of an image, which few pictures reach.
  const double typical = median_of_nonzero(ranges);
  const auto others = std::ranges::count_if(
      ranges, [=](double range) { return range > 0 && (range < typical / kFactor || range > typical * kFactor); });
  return static_cast<double>(others) <= kMostOthers * static_cast<double>(ranges.size());
}

}  // namespace

Scaling::Scaling(const Tensor& table, Span<const int64_t> rows)
    : means_(table.shape()[1]), ranges_(means_), units_(means_), inverse_units_(means_) {
  const size_t columns = means_.size();
  const auto row_at = [&](int64_t row) { return &table.values()[row * columns]; };
  std::vector<float> lows(row_at(rows[0]), row_at(rows[0]) + columns), highs = lows;
  for (const int64_t row : rows) {
    const float* values = row_at(row);
    for (size_t i = 0; i < columns; ++i) {
      means_[i] += values[i];
      lows[i] = std::min(lows[i], values[i]);
      highs[i] = std::max(highs[i], values[i]);
    }
  }
  const auto count = static_cast<double>(rows.size());
  for (double& mean : means_) mean /= count;
  for (const int64_t row : rows) {
    const float* values = row_at(row);
    for (size_t i = 0; i < columns; ++i) units_[i] += (values[i] - means_[i]) * (values[i] - means_[i]);
  }
  for (size_t i = 0; i < columns; ++i) {
    ranges_[i] = double{highs[i]} - lows[i];
    units_[i] = ranges_[i] > 0 ? std::sqrt(units_[i] / count) : 0;
  }
  span_ = double{std::max(std::ranges::max(highs), 0.0f)} - std::min(std::ranges::min(lows), 0.0f);
  invert_units();
}

// Such a column's deviation is tiny. Folded in, it would give its weights a size beside which int8 loses all others.
void Scaling::temper_rare_columns() {
  constexpr double kRareRange = 12;  // In deviations. A billion samples of a Gaussian span about as many.
  if (!are_alike(ranges_)) return;
  const double typical = median_of_nonzero(units_);
  for (size_t i = 0; i < units_.size(); ++i) {
    if (ranges_[i] > kRareRange * units_[i]) units_[i] = std::max(units_[i], typical);
  }
  invert_units();
}

void Scaling::invert_units() {
  std::ranges::transform(units_, inverse_units_.begin(), [](double unit) { return unit > 0 ? 1 / unit : 0; });
}

void Scaling::apply(const float* row, float* scaled) const {
  for (size_t i = 0; i < means_.size(); ++i) scaled[i] = static_cast<float>((row[i] - means_[i]) * inverse_units_[i]);
}

bool Scaling::columns_can_share_a_range() const {
  constexpr double kMostUnits = 64;  // A unit is then four codes, and rounding's noise 7% of it.
  return std::ranges::all_of(units_, [&](double unit) { return unit == 0 || span_ <= kMostUnits * unit; });
}

ExplicitScaling Scaling::as_operators() const {
  return {{means_.begin(), means_.end()}, {inverse_units_.begin(), inverse_units_.end()}};
}

void Scaling::fold_into_first(Layer& layer) const {
  for (int64_t output = 0; output < layer.outputs; ++output) {
    double bias = layer.bias[output];
    for (int64_t input = 0; input < layer.inputs; ++input) {
      float& weight = layer.weights[output * layer.inputs + input];
      weight = static_cast<float>(weight * inverse_units_[input]);
      bias -= weight * means_[input];
    }
    layer.bias[output] = static_cast<float>(bias);
  }
}

void Scaling::fold_into_last(Layer& layer) const {
  for (int64_t output = 0; output < layer.outputs; ++output) {
    for (float& weight : Span<float>(layer.weights).subspan(output * layer.inputs, layer.inputs))
      weight = static_cast<float>(weight * units_[output]);
    layer.bias[output] = static_cast<float>(layer.bias[output] * units_[output] + means_[output]);
  }
}

}  // namespace hexport::train
