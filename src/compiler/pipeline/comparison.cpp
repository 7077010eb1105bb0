#include "compiler/pipeline/comparison.h"

#include <fmt/core.h>

#include <cmath>
#include <numeric>

#include "compiler/ir/outputs.h"
#include "compiler/quant/agreement.h"
#include "compiler/quant/masks.h"
#include "core/kernels/kernels.h"
#include "core/ops/by_index.h"
#include "core/ops/choose.h"
#include "core/ops/elementwise.h"
#include "runtime/sessions/batches.h"
#include "support/common/text.h"
#include "support/platform/cpu.h"

namespace hexport {
namespace {

constexpr size_t kWorstRows = 5;

constexpr int64_t kShortestTellingRow = 8;

/// Classes and indices are right or wrong. This is the cosine that they would have as one-hot vectors.
double share_equal(const Tensor& a, const Tensor& b, const Counted& counted) {
  double equal = 0, all = 0;
  for (int64_t at = 0; at < a.count(); ++at) {
    if (counted.empty() || counted[at]) all += 1, equal += a.values()[at] == b.values()[at];
  }
  return all == 0 ? 1 : equal / all;
}

/// Only tokens are compared one by one.
int64_t row_width(const Shape& shape) { return shape.rank() == 3 && shape[2] > 1 ? shape[2] : shape.count(); }

Counted part_of(const Counted& counted, size_t part, size_t size) {
  const auto first = counted.begin() + static_cast<ptrdiff_t>(counted.size() > size ? part * size : 0);
  return counted.empty() ? counted : Counted(first, first + static_cast<ptrdiff_t>(size));
}

int prefix_of(const Component& model, size_t output) {
  const auto& [name, node] = model.graph().outputs()[output];
  const auto grid = model.grids.find(name);
  return grid == model.grids.end() || model.graph()[node].type.shape[0] != model.batch() ? 0 : grid->second.prefix;
}

/// An infinite element of the float model's, such as a masked logit, is no part of how the rest varies.
bool is_ordinary(float x) { return std::abs(x) < 1e30f; }

/// Whether the scores that two rankings pick are close, beside how much all the scores vary.
bool is_about_as_good(const Tensor& ranking, const Tensor& best, const Tensor& scores) {
  constexpr double kMostRegret = 0.5;  // A ranking by chance has at least twice this.
  const Tensor all = scores.to(DType::kF32);
  const auto picked = [&](const Tensor& by) { return evaluate(GatherElements{by.shape().rank() - 1}, {all, by}); };
  const Tensor regrets = evaluate(Binary{Binary::Function::kSubtract}, {picked(ranking), picked(best)});
  const auto moments_of = [](const Tensor& values) {
    Moments moments;
    for (const float x : values.values()) {
      if (is_ordinary(x)) moments.add(x);
    }
    return moments;
  };
  return !(moments_of(regrets).mean_square() > kMostRegret * kMostRegret * moments_of(all).variance());
}

void summarize(std::vector<Agreement::Row> rows, size_t samples, Agreement& agreement) {
  const auto count = static_cast<double>(rows.size());
  for (const Agreement::Row& row : rows) agreement.cosine += row.cosine / count;
  std::vector<double> departures(samples);  // Of each sample's mean. With padding, some have more rows than others.
  for (const Agreement::Row& row : rows) departures[row.sample] += (row.cosine - agreement.cosine) * samples / count;
  const double squares = std::inner_product(departures.begin(), departures.end(), departures.begin(), 0.0);
  agreement.standard_error = samples > 1 ? std::sqrt(squares / (samples - 1) / samples) : 0;

  std::ranges::stable_sort(rows, {}, &Agreement::Row::cosine);
  agreement.first_percentile = rows[(rows.size() - 1) / 100].cosine;
  rows.resize(std::min(rows.size(), kWorstRows));
  agreement.worst_rows = std::move(rows);
}

}  // namespace

bool is_classifier(const Component& model) {
  const GraphOutput& first = model.graph().outputs().front();
  const Shape& shape = model.graph()[first.node].type.shape;
  return (model.decoding.task == Task::kClassify && !model.tail) ||
         (first.name == "logits" && shape.rank() == 2 && shape[0] == model.batch() && shape[1] > 1);
}

bool are_alike(const Tensor& first, const Tensor& second) {
  constexpr double kMostSquaredError = 1e-6;
  if (first.shape() != second.shape()) return false;
  const Tensor a = first.to(DType::kF32), b = second.to(DType::kF32);
  double error = 0, size = 0;
  for (int64_t at = 0; at < a.count(); ++at) {
    const double x = a.values()[at], y = b.values()[at];
    if (std::isfinite(x - y)) error += (x - y) * (x - y), size += x * x;
  }
  return error <= kMostSquaredError * size;
}

int64_t top_class(const Tensor& logits) { return std::ranges::max_element(logits.values()) - logits.values().begin(); }

const Agreement* Score::worst_agreement() const {
  const Agreement* worst = nullptr;
  for (const Agreement& each : agreements) {
    if (each.telling && (worst == nullptr || each.cosine < worst->cosine)) worst = &each;
  }
  return worst;
}

const OutputError* Score::worst_error() const {
  const auto worst = std::ranges::max_element(errors, {}, [](const OutputError& each) { return each.part.error; });
  return worst == errors.end() ? nullptr : &*worst;
}

double Score::loss() const {
  const double tangent = worst_error() != nullptr ? worst_error()->part.error / kErrorPerTangent : 0;
  return std::max(worst_agreement() != nullptr ? 1 - worst_agreement()->cosine : 0, tangent * tangent / 2);
}

std::string Score::summary() const {
  std::vector<std::string> figures;
  if (worst_agreement() != nullptr) figures.push_back(fmt::format("cosine {:.5f}", worst_agreement()->cosine));
  if (worst_error() != nullptr) figures.push_back(fmt::format("error {:.1f}%", 100 * worst_error()->part.error));
  if (task.boxes_kept) figures.push_back(fmt::format("{:.0f}% of the boxes", 100 * *task.boxes_kept));
  if (task.mask_iou) figures.push_back(fmt::format("IoU {:.3f}", *task.mask_iou));
  if (task.depth_error) figures.push_back(fmt::format("depth off by {:.1f}%", 100 * *task.depth_error));
  return join(figures);
}

bool shows_choices(const Component& model) {
  const auto chooses = [&](const GraphOutput& output) { return model.graph()[output.node].op.has(kChooses); };
  return model.tail && std::ranges::any_of(model.graph().outputs(), chooses);
}

Expected expected_of(const Component& model, const std::vector<Tensor>& inputs, const Machine& machine,
                     const std::vector<Tensor>& actual) {
  const Graph& graph = model.graph();
  std::map<NodeId, Tensor> theirs, grounds;
  for (size_t output = 0; output < actual.size() && model.tail; ++output) {
    const NodeId id = graph.outputs()[output].node;
    if (graph[id].op.has(kChooses)) theirs[id] = actual[output], grounds[graph[id].inputs[0]];
  }
  PaddingWatcher padding(graph);
  Expected expected{interpret(graph, inputs, machine, [&](NodeId id, Tensor& value) {
    padding.observe(id, value);
    if (grounds.contains(id)) grounds[id] = value;
    if (!theirs.contains(id)) return;
    if (!graph[id].op.is<TopK>() || is_about_as_good(theirs[id], value, grounds[graph[id].inputs[0]]))
      value = theirs[id];
  })};
  for (size_t output = 0; output < expected.outputs.size(); ++output) {
    Counted& counted = expected.counted.emplace_back(padding.real_elements(model.graph().outputs()[output].node));
    const Tensor values = expected.outputs[output].to(DType::kF32);
    const int64_t width = row_width(values.shape()), registers_end = prefix_of(model, output) * width;
    if (registers_end <= width && std::ranges::all_of(values.values(), is_ordinary)) continue;
    counted.resize(values.count(), true);
    for (int64_t at = 0; at < values.count(); ++at) {
      // Registers are the model's scratch, which nobody reads.
      const int64_t within = at % (values.count() / (registers_end > 0 ? model.batch() : 1));
      if ((within >= width && within < registers_end) || !is_ordinary(values.values()[at])) counted[at] = false;
    }
  }
  if (model.tail && model.decoding.is_spatial()) expected.inputs = inputs;
  return expected;
}

std::vector<Tensor> through_tail(const Component& model, std::vector<Tensor> inputs, const std::vector<Tensor>& outputs,
                                 const Machine& machine) {
  if (!model.tail) return outputs;
  inputs.insert(inputs.end(), outputs.begin(), outputs.end());
  Shortener shortener(*model.tail);
  return shortener.shortened(interpret(*model.tail, inputs, machine, std::bind_front(&Shortener::observe, &shortener)));
}

Comparison::Comparison(const Component& model) : model_(&model), task_(model.decoding) {
  for (size_t output = 0; output < model.graph().outputs().size(); ++output) {
    const NodeId node = model.graph().outputs()[output].node;
    const Type& type = model.graph()[node].type;
    if (type.dtype == DType::kF32 && type.count() > 0) deviations_.try_emplace(output, model.graph(), node);
  }
}

void Comparison::observe(const Expected& expected) {
  for (auto& [output, deviation] : deviations_) deviation.observe(expected.outputs[output], expected.counted[output]);
}

void Comparison::add(const std::vector<Tensor>& actual, const Expected& expected, size_t most_photos) {
  for (auto& [output, deviation] : deviations_)
    deviation.compare(actual[output].to(DType::kF32), expected.outputs[output].to(DType::kF32),
                      expected.counted[output]);
  const size_t batch = model_->batch();
  for (size_t photo = 0; photo < std::min(batch, most_photos); ++photo) {
    Expected part{part_of_batch(expected.outputs, photo, batch)};
    for (const Counted& counted : expected.counted)
      part.counted.push_back(part_of(counted, photo, part.outputs[part.counted.size()].count()));
    add_sample(part_of_batch(actual, photo, batch), part);
  }
  if (model_->decoding.is_spatial() && model_->custom_ops.empty())
    add_predictions(actual, expected, std::min(batch, most_photos));
}

void Comparison::add_predictions(const std::vector<Tensor>& actual, const Expected& expected, size_t photos) {
  const auto is_broken = [](const Tensor& output) { return output.dtype() == DType::kF32 && has_nan(output.values()); };
  const Machine machine{&kernels_for(best_isa())};
  const std::vector<Tensor> ours = through_tail(*model_, expected.inputs, actual, machine),
                            theirs = through_tail(*model_, expected.inputs, expected.outputs, machine);
  if (std::ranges::any_of(ours, is_broken) || std::ranges::any_of(theirs, is_broken)) return;  // The errors show it.
  const Framing framing = framing_of({}, *model_->preprocessing);
  for (size_t photo = 0; photo < photos; ++photo) {
    task_.add(predict(model_->decoding, part_of_batch(ours, photo, model_->batch()), framing),
              predict(model_->decoding, part_of_batch(theirs, photo, model_->batch()), framing));
  }
}

void Comparison::add_sample(const std::vector<Tensor>& actual, const Expected& expected) {
  for (size_t output = 0; output < actual.size(); ++output) {
    const Tensor ours = actual[output].to(DType::kF32), theirs = expected.outputs[output].to(DType::kF32);
    if (is_float(actual[output].dtype())) {
      add_rows(output, ours, theirs, expected.counted[output]);
    } else {
      rows_[{output, ""}].push_back({samples_, 0, share_equal(ours, theirs, expected.counted[output])});
    }
  }
  if (is_classifier(*model_))
    same_answers_ += top_class(actual[0].to(DType::kF32)) == top_class(expected.outputs[0].to(DType::kF32));
  ++samples_;
}

void Comparison::add_rows(size_t output, Tensor ours, Tensor theirs, const Counted& counted) {
  if (ours.count() == 0) return;
  const int64_t width = row_width(ours.shape());
  const Shape rows{ours.count() / width, width};
  if (!counted.empty()) {
    ours = ours.clone(), theirs = theirs.clone();
    for (int64_t at = 0; at < ours.count(); ++at) {
      if (!counted[at]) ours.writable()[at] = theirs.writable()[at] = 0;
    }
  }
  const std::vector<double> cosines = row_cosines(ours.reshaped(rows), theirs.reshaped(rows));
  for (int row = 0, prefix = prefix_of(*model_, output); row < rows[0]; ++row) {
    if (!counted.empty() && std::count(counted.begin() + row * width, counted.begin() + (row + 1) * width, true) == 0)
      continue;
    const char* part = prefix == 0 ? "" : row == 0 ? "class" : "patches";
    rows_[{output, part}].push_back({samples_, std::max(row - prefix, 0), cosines[row]});
  }
}

Score Comparison::score() const {
  const Graph& graph = model_->graph();
  Score score{.samples = samples_, .task = task_.score()};
  for (const auto& [key, rows] : rows_) {
    const auto& [name, node] = graph.outputs()[key.first];
    Agreement& agreement = score.agreements.emplace_back(Agreement{name, key.second});
    agreement.telling = !deviations_.contains(key.first) ||
                        row_width(part_of_batch(graph[node].type, model_->batch()).shape) >= kShortestTellingRow;
    summarize(rows, samples_, agreement);
  }
  for (const auto& [output, deviation] : deviations_)
    score.errors.push_back({graph.outputs()[output].name, deviation.worst()});
  if (is_classifier(*model_) && samples_ > 0) score.top1 = static_cast<double>(same_answers_) / samples_;
  return score;
}

}  // namespace hexport
