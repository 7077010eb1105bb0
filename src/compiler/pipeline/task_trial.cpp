#include "compiler/pipeline/task_trial.h"

#include "compiler/pipeline/comparison.h"
#include "support/common/failure.h"
#include "support/common/text.h"
#include "tasks/classes/labels.h"
#include "tasks/predictions/draw.h"
#include "tasks/vision/resample.h"

namespace hexport {
namespace {

template <class T>
auto for_both(const Both<T>& both, const auto& make) {
  return Both<decltype(make(both.actual))>{make(both.expected), make(both.actual)};
}

Image shrunk(const Image& photo) {
  constexpr int kLongestSide = 640;
  const int64_t longest = std::max({photo.width, photo.height, kLongestSide});
  const auto plan = [&](int64_t side) {
    side = std::max<int64_t>(side * kLongestSide / longest, 1);
    return AxisPlan{side, static_cast<int>(side)};
  };
  return resize(photo, plan(photo.width), plan(photo.height), Filter::kBicubic);
}

}  // namespace

TaskTrial::TaskTrial(const Component& network, const Data& listed, const Path& truth, Both<Question> questions,
                     Reporter& reporter)
    : network_(network), questions_(std::move(questions)) {
  if (truth.empty()) return;
  const Task task = network.decoding.task;
  if (network.decoding.is_spatial() && std::ranges::any_of(listed, &Datum::has_arrays))
    throw UsageError("--labels has boxes or masks in the pixels of photos, so the data cannot be arrays");
  if (task == Task::kSegment) {
    masks_.emplace(truth, paths_of(listed));
  } else if (task == Task::kDetect) {
    const std::vector<std::string>& unknown = boxes_.emplace(truth, network.labels).unknown_categories();
    if (!unknown.empty())
      reporter.warn(fmt::format("the mAP leaves out what the model has no class for: {}", join(unknown)));
  } else if (is_classifier(network)) {
    const Graph& graph = network.graph();
    classes_ = read_labels(truth, paths_of(listed), network.labels,
                           graph[graph.outputs()[0].node].type.count() / network.batch());
  } else {
    throw UsageError(fmt::format("--labels is for classifiers, detectors and masks, and {} is none", network.name));
  }
}

void TaskTrial::add(size_t index, const InputFile& input, const Both<std::vector<Tensor>>& outputs) {
  ++samples_;
  if (!classes_.empty()) {
    right_.expected += top_class(outputs.expected[0]) == classes_[index];
    right_.actual += top_class(outputs.actual[0]) == classes_[index];
  }
  if (!questions_.actual.texts.empty()) {
    same_matches_ += predict(network_.decoding, outputs.expected, {}, questions_.expected).top[0].index ==
                     predict(network_.decoding, outputs.actual, {}, questions_.actual).top[0].index;
  }
  if (input.photo() && network_.decoding.is_spatial()) add_photo(index, input, outputs);
}

void TaskTrial::add_photo(size_t index, const InputFile& input, const Both<std::vector<Tensor>>& outputs) {
  constexpr size_t kPictures = 4;
  constexpr float kLowestScore = 0.001f;  // Precision is taken at every recall, so doubtful boxes count too.
  const Image& photo = *input.photo();
  const auto predicted = [&](ImageSize size, std::optional<float> threshold = {}) {
    Framing framing = framing_of(photo.size(), *network_.preprocessing);
    framing.x.photo = size.width, framing.y.photo = size.height;
    return for_both(outputs, [&](const auto& own) { return predict(network_.decoding, own, framing, {threshold}); });
  };
  if (pictures_.size() < kPictures) {
    const Image small = shrunk(photo);
    const auto draw = [&](const Prediction& found) { return draw_prediction(small, found, network_.labels); };
    pictures_.push_back({input.path().filename(), for_both(predicted(small.size()), draw)});
  }
  if (boxes_) {
    const int64_t id = boxes_->id_of(input.path(), photo.size());
    const auto [expected, actual] = predicted(photo.size(), kLowestScore);
    detections_.expected[id] = expected.detections, detections_.actual[id] = actual.detections;
  }
  if (masks_) {
    const Tensor truth = masks_->of(index, photo.size());
    const auto [expected, actual] = predicted(photo.size());
    overlaps_.expected.add(expected.mask, truth, TrueMasks::kIgnored);
    overlaps_.actual.add(actual.mask, truth, TrueMasks::kIgnored);
  }
}

TaskFindings TaskTrial::findings() const {
  TaskFindings found{.pictures = pictures_};
  if (!classes_.empty()) found.accuracy = for_both(right_, [&](double right) { return right / samples_; });
  if (boxes_)
    found.accuracy = for_both(detections_, [&](const auto& own) { return boxes_->mean_average_precision(own); });
  if (masks_) found.accuracy = for_both(overlaps_, std::mem_fn(&MaskOverlap::mean));
  auto [expected, actual] = for_both(overlaps_, std::mem_fn(&MaskOverlap::by_class));
  for (const auto& [index, overlap] : expected)
    found.class_overlaps.push_back({label_of(index, network_.labels), {overlap, actual[index]}});
  if (!questions_.actual.texts.empty()) found.same_matches = same_matches_ / samples_;
  return found;
}

}  // namespace hexport
