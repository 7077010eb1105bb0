#include "tasks/classes/task_measure.h"

#include <algorithm>
#include <cmath>

namespace hexport {

void MaskOverlap::add(const Tensor& mask, const Tensor& reference, std::optional<uint16_t> ignored) {
  const uint16_t* next = mask.values<uint16_t>().data();
  for (const uint16_t wanted : reference.values<uint16_t>()) {
    const uint16_t own = *next++;
    if (wanted == ignored) continue;
    classes_.resize(std::max<size_t>(classes_.size(), std::max(own, wanted) + 1));
    ++classes_[own].own, ++classes_[wanted].reference, classes_[own].shared += own == wanted;
  }
}

std::map<int32_t, double> MaskOverlap::by_class() const {
  std::map<int32_t, double> overlaps;
  for (int32_t index = 0; const Pixels& each : classes_) {
    if (each.own + each.reference > 0) overlaps[index] = each.overlap();
    ++index;
  }
  return overlaps;
}

double MaskOverlap::mean() const {
  const std::map<int32_t, double> overlaps = by_class();
  double sum = 0;
  for (const auto& [index, overlap] : overlaps) sum += overlap;
  return overlaps.empty() ? 1 : sum / static_cast<double>(overlaps.size());
}

double MaskOverlap::weighted() const {
  double sum = 0, area = 0;
  for (const auto& [index, overlap] : by_class())
    sum += overlap * classes_[index].reference, area += classes_[index].reference;
  return area == 0 ? 1 : sum / area;
}

void TaskMeasure::add(const Prediction& actual, const Prediction& expected) {
  // A box nearer to the threshold than this may cross it with any rounding.
  constexpr float kMargin = 0.2f;
  constexpr double kSamePlace = 0.7;
  ++samples_;
  std::vector<Detection> unclaimed = actual.detections;
  for (const Detection& wanted : expected.detections) {
    if (wanted.score < usual_threshold(layout_) + kMargin) break;
    const auto overlap = [&](const Detection& each) {
      return each.index != wanted.index ? 0 : overlap_of(each.box, wanted.box);
    };
    const auto best = std::ranges::max_element(unclaimed, {}, overlap);
    if (area_of(wanted.box) < 1) continue;
    ++confident_;
    if (best != unclaimed.end() && overlap(*best) >= kSamePlace) ++kept_, unclaimed.erase(best);
  }
  if (expected.mask.present()) masks_.add(actual.mask, expected.mask);
  for (int64_t at = 0; expected.depth.present() && at < expected.depth.count(); ++at) {
    depth_ += std::abs(expected.depth.values()[at]);
    difference_ += std::abs(actual.depth.values()[at] - expected.depth.values()[at]);
  }
}

TaskScore TaskMeasure::score() const {
  TaskScore score{confident_};
  if (confident_ > 0) score.boxes_kept = static_cast<double>(kept_) / static_cast<double>(confident_);
  if (task_ == Task::kSegment && samples_ > 0) score.mask_iou = masks_.weighted(), score.mean_iou = masks_.mean();
  if (depth_ > 0) score.depth_error = difference_ / depth_;
  return score;
}

}  // namespace hexport
