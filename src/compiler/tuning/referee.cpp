#include "compiler/tuning/referee.h"

#include "graph/work.h"

namespace hexport {
namespace {

constexpr size_t kMostHeldOut = 16;      // Their float outputs are kept, so this bounds memory.
constexpr double kTrialProducts = 5e10;  // About a second of a laptop's time.

}  // namespace

Referee::Referee(const SourceModel& model, const Dataset& data, const Machine& machine)
    : model_(model),
      machine_(machine),
      fitting_(data),
      held_out_(data),
      trial_size_(static_cast<size_t>(std::clamp(kTrialProducts / count_multiplications(model.graph), 1.0, 8.0))) {
  // Evenly spaced, since files in order of name are often in order of subject.
  if (const size_t count = std::min(data.size / 4, kMostHeldOut); count > 0) {
    const size_t period = data.size / count;
    held_out_ = {count, [=](size_t index) { return data.load(index * period + period - 1); }};
    fitting_ = {data.size - count,
                [=](size_t index) { return data.load(index + std::min(index / (period - 1), count)); }};
  }
  for (size_t sample = 0; sample < held_out_.size; ++sample)
    expected_.push_back(interpret(model.graph, held_out_.load(sample), machine));
}

Score Referee::score(const Runner& run, size_t samples) const {
  Comparison comparison(model_);
  for (size_t sample = 0; sample < samples; ++sample) comparison.add(run(held_out_.load(sample)), expected_[sample]);
  return comparison.score();
}

}  // namespace hexport
