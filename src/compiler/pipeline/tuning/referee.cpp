#include "compiler/pipeline/tuning/referee.h"

#include "compiler/ir/work.h"
#include "compiler/pipeline/made_up_data.h"
#include "compiler/quant/masks.h"
#include "compiler/targets/htp/simulate.h"
#include "support/common/cancel.h"

namespace hexport {
namespace {

constexpr size_t kMostHeldOut = 16;  // Their float outputs are kept, so this bounds memory.

/// How many samples, within these bounds, take that many multiplications.
size_t samples_within(double products, const Graph& graph, double least, double most) {
  return static_cast<size_t>(std::clamp(products / count_multiplications(graph), least, most));
}

size_t trial_size_for(const Graph& graph) {
  constexpr double kASecond = 5e10, kAMoment = 2e8;  // Of a laptop's time.
  return std::max(samples_within(kASecond, graph, 1, 8), samples_within(kAMoment, graph, 1, 64));
}

}  // namespace

Referee::Referee(const Component& model, const Dataset& data, const Machine& machine)
    : model_(model),
      machine_(machine),
      has_real_data_(data.size > 0),
      trial_size_(trial_size_for(model.graph())),
      yardstick_(model) {
  has_real_data_ ? hold_out(with_padding(model.graph(), data, machine)) : make_up_data();
  for (size_t sample = 0; sample < held_out_.size; ++sample)
    yardstick_.observe(expected_.emplace_back(expected_of(model, held_out_.load(sample), machine)));

  // How much an output varies is no secret from the quantizer, and takes a good many samples to tell.
  if (!has_real_data_ || !holds_some_out()) return;
  const Dataset more = spread(fitting_, std::max(trial_size_, kMostHeldOut) - held_out_.size);
  for (size_t sample = 0; sample < more.size; ++sample)
    yardstick_.observe(expected_of(model, more.load(sample), machine));
}

void Referee::hold_out(const Dataset& data) {
  fitting_ = held_out_ = data;
  const size_t least = model_.batch() > 1 && data.size > 1 ? 1 : 0;  // Two batches hold photos enough.
  const size_t count = std::clamp(data.size / 4, least, kMostHeldOut);
  if (count == 0) return;
  // Evenly spaced, since files in order of name are often in order of subject.
  const size_t period = data.size / count;
  holds_some_out_ = true;
  held_out_ = {count, [=](size_t index) { return data.load(index * period + period - 1); }};
  fitting_ = {data.size - count,
              [=](size_t index) { return data.load(index + std::min(index / (period - 1), count)); }};
}

void Referee::make_up_data() {
  constexpr double kAMinute = 4e12, kSomeSeconds = 1e11;  // Of one core.
  const size_t fitted = samples_within(kAMinute, model_.graph(), 4, 16);
  // Nothing says what a plug-in can be given.
  const size_t judged = model_.custom_ops.empty() ? samples_within(kSomeSeconds, model_.graph(), 1, kMostHeldOut) : 0;
  const Dataset data = with_padding(model_.graph(), made_up_data(model_, fitted + judged, machine_), machine_);
  fitting_ = {fitted, data.load};
  held_out_ = {judged, [=](size_t index) { return data.load(fitted + index); }};
}

void Referee::compare(const std::vector<Tensor>& actual, size_t sample, Comparison& comparison) const {
  if (!shows_choices(model_)) return comparison.add(actual, expected_[sample]);
  comparison.add(actual, expected_of(model_, held_out_.load(sample), machine_, actual));
}

Score Referee::score(const Runner& run, size_t samples) const {
  Comparison comparison = yardstick_;
  for (size_t sample = 0; sample < std::min(samples, held_out_.size); ++sample)
    compare(run(held_out_.load(sample)), sample, comparison);
  return comparison.score();
}

Score Referee::simulate(const Graph& quantized, size_t samples) const {
  std::vector<std::vector<Tensor>> values;
  while (values.size() < std::min(samples, held_out_.size)) values.push_back(held_out_.load(values.size()));
  const bool apart = values.size() > 1 && model_.custom_ops.empty();  // A plug-in need not bear two calls at once.
  const Machine machine = apart ? Machine{machine_.kernels} : machine_;
  run_all(apart ? machine_.parallel : nullptr, values.size(),
          [&](size_t sample) { values[sample] = htp::simulate(quantized, values[sample], machine); });
  Comparison comparison = yardstick_;
  for (size_t sample = 0; sample < values.size(); ++sample) compare(values[sample], sample, comparison);
  return comparison.score();
}

Score Referee::score_on(const Dataset& data, const Runner& run) const {
  Comparison comparison = yardstick_;
  for (size_t sample = 0; sample < data.size; ++sample) {
    const std::vector<Tensor> inputs = data.load(sample), actual = run(inputs);
    comparison.add(actual, expected_of(model_, inputs, machine_, actual));
  }
  return comparison.score();
}

}  // namespace hexport
