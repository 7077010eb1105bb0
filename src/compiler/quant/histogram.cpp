#include "compiler/quant/histogram.h"

#include <bit>
#include <numeric>

namespace hexport {
namespace {

constexpr int kDroppedBits = 19;  // Leaves four bits of the fraction: 16 bins to an octave.

constexpr size_t kEnoughValues = 1 << 20;

struct Bin {
  double value;
  double count;
};

/// Bounds to try on one side of zero, from the extreme inwards, each with the squared error of clipping to it.
std::vector<std::pair<double, double>> clipping_errors(const std::vector<Bin>& bins, double extreme) {
  constexpr int kTries = 48;  // Each 5% inside the last, down to a twelfth of the extreme.
  std::vector<std::pair<double, double>> errors;
  for (double bound = extreme; errors.size() < kTries; bound *= 0.95) {
    double error = 0;
    for (const auto& [value, count] : bins) {
      if (value * extreme > 0 && std::abs(value) > std::abs(bound)) error += count * (value - bound) * (value - bound);
    }
    errors.emplace_back(bound, error);
  }
  return errors;
}

}  // namespace

void Histogram::add(Span<const float> values) {
  counts_.resize(size_t{1} << (32 - kDroppedBits));
  // Of a huge tensor, a million values will do. The stride must not keep to some channels or columns.
  size_t stride = values.size() / kEnoughValues + 1;
  while (!values.empty() && std::gcd(stride, values.size()) > 1) ++stride;
  for (size_t i = 0; i < values.size(); i += stride) ++counts_[std::bit_cast<uint32_t>(values[i]) >> kDroppedBits];
}

Range Histogram::best_range(Range range, int64_t steps) const {
  std::vector<Bin> bins;
  double rounded = 0;  // Zero is exact, and after a ReLU it is half of the values.
  for (uint32_t index = 0; index < counts_.size(); ++index) {
    const auto middle = std::bit_cast<float>(index << kDroppedBits | 1u << (kDroppedBits - 1));
    if (counts_[index] == 0 || !std::isnormal(middle)) continue;
    bins.push_back({std::clamp(middle, range.low, range.high), static_cast<double>(counts_[index])});
    if (bins.back().value != 0) rounded += bins.back().count;
  }

  Range best = range;
  double least = HUGE_VAL;
  const auto highs = clipping_errors(bins, range.high);
  for (const auto& [low, below] : clipping_errors(bins, range.low)) {
    for (const auto& [high, above] : highs) {
      const double step = (high - low) / static_cast<double>(steps);
      const double error = below + above + rounded * step * step / 12;
      if (error >= least) continue;
      least = error;
      best = {static_cast<float>(low), static_cast<float>(high)};
    }
  }
  return best;
}

}  // namespace hexport
