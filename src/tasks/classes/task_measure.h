#pragma once

#include <map>

#include "tasks/predictions/prediction.h"

namespace hexport {

/// How two sets of masks overlap, class by class, over any number of photos.
class MaskOverlap {
 public:
  /// Pixels that have the `ignored` index in the reference do not count.
  void add(const Tensor& mask, const Tensor& reference, std::optional<uint16_t> ignored = {});

  /// The intersection over the union, for each class that either set has.
  std::map<int32_t, double> by_class() const;
  double mean() const;

  /// With each class weighed by its area in the reference, so that a few stray pixels of a new class count as few.
  double weighted() const;

 private:
  struct Pixels {
    double own = 0, reference = 0, shared = 0;

    double overlap() const { return shared / (own + reference - shared); }
  };

  std::vector<Pixels> classes_;
};

/// How far a model's predictions are from the float model's, in the terms of its task.
struct TaskScore {
  size_t confident_boxes = 0;         ///< The float model's, whose score clears the threshold by a margin.
  std::optional<double> boxes_kept;   ///< The share of those that have a box of their class at their place.
  std::optional<double> mask_iou;     ///< Weighted by area.
  std::optional<double> mean_iou;     ///< With all classes alike.
  std::optional<double> depth_error;  ///< The mean difference, over the mean depth.
};

/// Gathers that over any number of samples.
class TaskMeasure {
 public:
  explicit TaskMeasure(const Decoding& decoding) : task_(decoding.task), layout_(decoding.layout) {}

  void add(const Prediction& actual, const Prediction& expected);
  TaskScore score() const;

 private:
  Task task_;
  Layout layout_;
  size_t samples_ = 0, confident_ = 0, kept_ = 0;
  MaskOverlap masks_;
  double depth_ = 0, difference_ = 0;
};

}  // namespace hexport
