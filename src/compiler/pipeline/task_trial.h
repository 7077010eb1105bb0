#pragma once

#include "compiler/pipeline/samples.h"
#include "support/common/reporter.h"
#include "tasks/classes/coco.h"
#include "tasks/classes/task_measure.h"
#include "tasks/classes/true_masks.h"

namespace hexport {

/// One thing from each of two models.
template <class T>
struct Both {
  T expected;  ///< The float model's.
  T actual;
};

/// What two models make of the same inputs, in the terms of their task.
struct TaskFindings {
  struct Picture {
    std::string name;
    Both<Image> drawn;
  };

  std::optional<Both<double>> accuracy;  ///< Against the right answers: a share of classes, an mAP or a mean IoU.
  std::vector<std::pair<std::string, Both<double>>> class_overlaps;  ///< Of masks, by label.
  std::optional<double> same_matches;  ///< The share of photos whose best text is the float model's.
  std::vector<Picture> pictures;
};

class TaskTrial {
 public:
  /// `truth` may name the right answers for the data. The questions hold each model's embeddings of any texts.
  TaskTrial(const Component& network, const Data& listed, const Path& truth, Both<Question> questions,
            Reporter& reporter);

  /// With the model's own outputs for one sample of the datum at `index`.
  void add(size_t index, const InputFile& input, const Both<std::vector<Tensor>>& outputs);

  TaskFindings findings() const;

 private:
  void add_photo(size_t index, const InputFile& input, const Both<std::vector<Tensor>>& outputs);

  const Component& network_;
  Both<Question> questions_;
  std::vector<int64_t> classes_;
  std::optional<CocoBoxes> boxes_;
  std::optional<TrueMasks> masks_;

  double samples_ = 0, same_matches_ = 0;
  Both<double> right_{};
  Both<std::map<int64_t, std::vector<Detection>>> detections_;
  Both<MaskOverlap> overlaps_;
  std::vector<TaskFindings::Picture> pictures_;
};

}  // namespace hexport
