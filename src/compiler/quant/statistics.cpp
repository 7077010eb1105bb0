#include "compiler/quant/statistics.h"

#include <map>

#include "core/ops/normalize.h"
#include "core/ops/product.h"
#include "support/common/failure.h"

namespace hexport {
namespace {

template <class Visit>
void for_each_row(const Tensor& value, const Visit& visit) {
  const int64_t width = value.shape()[-1];
  for (int64_t row = 0; row * width < value.count(); ++row) visit(row, value.values().subspan(row * width, width));
}

void note_outliers(const Tensor& value, size_t samples, ValueStatistics& seen) {
  const float share = 1.0f / static_cast<float>(value.shape().rows() * samples);
  seen.channel_means.resize(value.shape()[-1]);
  seen.channel_peaks.resize(value.shape()[-1]);
  seen.row_floors.resize(value.shape().rows(), HUGE_VALF);
  for_each_row(value, [&](int64_t row, Span<const float> x) {
    Range range;
    range.include(x);
    seen.row_floors[row] = std::min(seen.row_floors[row], range.magnitude());
    for (size_t i = 0; i < x.size(); ++i) seen.channel_peaks[i] = std::max(seen.channel_peaks[i], std::abs(x[i]));
    for (size_t i = 0; i < x.size(); ++i) seen.channel_means[i] += x[i] * share;
  });
}

void note_moments(const Tensor& value, ValueStatistics& seen) {
  seen.channels.resize(value.shape()[-1]);
  for_each_row(value, [&](int64_t, Span<const float> x) {
    for (size_t i = 0; i < x.size(); ++i) seen.channels[i].add(x[i]);
  });
}

void note_row_peaks(const Tensor& scores, ValueStatistics& seen) {
  for_each_row(scores, [&](int64_t, Span<const float> x) {
    // Most rows show at once that they cannot lower it.
    if (std::ranges::none_of(x, [&](float score) { return score >= seen.least_row_peak; }))
      seen.least_row_peak = std::ranges::max(x);
  });
}

class Gatherer {
 public:
  Gatherer(const Graph& graph, const Machine& machine, ExtraStatistics wanted)
      : graph_(graph), machine_(machine), wanted_(wanted), statistics_(graph.size()), feeds_softmax_(graph.size()) {
    std::map<NodeId, std::shared_ptr<Covariance>> of_linear_input;
    for (NodeId id = 0; id < graph.size(); ++id) {
      const Node& node = graph[id];
      if (node.role == Node::Role::kConstant && node.type.dtype == DType::kF32)
        statistics_[id].range.include(node.tensor().values());
      if (node.op.is<Softmax>()) feeds_softmax_[node.inputs[0]] = true;
      if (!wanted.covariances || !Covariance::applies_to(graph, id)) continue;
      std::shared_ptr<Covariance>& shared =
          node.op.is<Linear>() ? of_linear_input[node.inputs[0]] : statistics_[id].covariance;
      if (!shared) {
        shared = std::make_shared<Covariance>();
        layers_.emplace(node.inputs[0], id);
      }
      statistics_[id].covariance = shared;
    }
  }

  void observe(NodeId id, const Tensor& value, size_t sample, size_t samples) {
    if (value.dtype() != DType::kF32 || value.count() == 0) return;
    ValueStatistics& seen = statistics_[id];
    if (!seen.range.include(value.values())) {
      fail("{} is not a number for calibration input {}\n  check that input, and the model's weights",
           describe(graph_[id]), sample + 1);
    }
    if (feeds_softmax_[id]) note_row_peaks(value, seen);
    if (wanted_.histograms) seen.histogram.add(value.values());
    if (wanted_.outliers && value.shape().rank() > 0) note_outliers(value, samples, seen);
    if (wanted_.moments && value.shape().rank() > 0) note_moments(value, seen);
    for (auto [layer, end] = layers_.equal_range(id); layer != end; ++layer)
      statistics_[layer->second].covariance->add(graph_, layer->second, value, machine_);
  }

  Statistics finish() && { return std::move(statistics_); }

 private:
  const Graph& graph_;
  const Machine& machine_;
  ExtraStatistics wanted_;
  Statistics statistics_;
  std::vector<bool> feeds_softmax_;
  std::multimap<NodeId, NodeId> layers_;  // By input, a layer for each covariance.
};

}  // namespace

Statistics gather_statistics(const Graph& graph, const Dataset& data, const Machine& machine, ExtraStatistics wanted,
                             Reporter& reporter, const Observer& also) {
  Gatherer gatherer(graph, machine, wanted);
  for (size_t sample = 0; sample < data.size; ++sample) {
    reporter.progress("calibrating", sample, data.size, Reporter::Unit::kItems);
    interpret(graph, data.load(sample), machine, [&](NodeId id, Tensor& value) {
      gatherer.observe(id, value, sample, data.size);
      if (also) also(id, value);
    });
  }
  reporter.progress("calibrating", data.size, data.size, Reporter::Unit::kItems);
  return std::move(gatherer).finish();
}

}  // namespace hexport
