#pragma once

#include <map>

#include "compiler/ir/interpreter.h"
#include "compiler/model/model.h"
#include "compiler/quant/deviation.h"
#include "tasks/classes/task_measure.h"

namespace hexport {

/// The cosines between the rows of an output and the float model's.
struct Agreement {
  struct Row {
    size_t sample = 0;
    int row = 0;  ///< Among those of this part.
    double cosine = 0;
  };

  std::string output;
  std::string part;  ///< "class" or "patches" of an output whose tokens are both; otherwise empty.
  double cosine = 0;
  double standard_error = 0;  ///< Of that mean, over samples.
  double first_percentile = 0;
  std::vector<Row> worst_rows;

  /// The cosine of a few numbers is mostly luck: that of one is 1 or -1. Their deviation alone judges them.
  bool telling = true;

  std::string label() const { return part.empty() ? output : output + " (" + part + ")"; }
};

/// The part of a float output that is furthest from the float model's.
struct OutputError {
  std::string output;
  Deviation::Part part;

  std::string label() const { return part.name.empty() ? output : output + " (" + part.name + ")"; }
};

/// A cosine sees the mean error against all of a row, and a deviation the worst part's against just what varies. So an
/// error of this many times the angle's tangent is taken to go with a cosine.
inline constexpr double kErrorPerTangent = 1.5;

/// How a model's outputs compared with the float model's.
struct Score {
  size_t samples = 0;
  std::vector<Agreement> agreements;  ///< None for an output with no elements.
  std::vector<OutputError> errors;
  std::optional<double> top1;  ///< For a classifier, the share of its answers that are the float model's.
  TaskScore task;

  /// The lowest telling cosine, and the largest error. Null if there is none.
  const Agreement* worst_agreement() const;
  const OutputError* worst_error() const;

  /// Both as one number, which for small errors is 1 less the cosine that they go with.
  double loss() const;

  /// "cosine 0.99960, error 3.5%"
  std::string summary() const;
};

/// What the float model gives for a sample, and which elements of that count: not padding, nor registers.
struct Expected {
  std::vector<Tensor> outputs;
  std::vector<Counted> counted;
  std::vector<Tensor> inputs;  ///< Only if a tail needs them to give the task's result.
};

/// Where a model's own choices are among its outputs, the float model is made to choose as `actual` did, unless that
/// chose badly. The outputs after a choice can then be compared row by row.
Expected expected_of(const Component& model, const std::vector<Tensor>& inputs, const Machine& machine,
                     const std::vector<Tensor>& actual = {});

/// The model's own outputs, from those of its body.
std::vector<Tensor> through_tail(const Component& model, std::vector<Tensor> inputs, const std::vector<Tensor>& outputs,
                                 const Machine& machine);

/// Whether `actual` makes a difference there.
bool shows_choices(const Component& model);

/// Whether the first output is scores for classes: it has labels, or is one row called "logits".
bool is_classifier(const Component& model);

/// Whether two results are the same, but for the order of sums.
bool are_alike(const Tensor& first, const Tensor& second);

/// The class with the highest score.
int64_t top_class(const Tensor& logits);

/// Gathers a Score over any number of samples.
class Comparison {
 public:
  explicit Comparison(const Component& model);

  /// Learns how much the outputs vary, which errors are judged against.
  void observe(const Expected& expected);

  /// In the order of the model's outputs. Each photo of a batch is a sample, but for those that only fill it.
  void add(const std::vector<Tensor>& actual, const Expected& expected, size_t most_photos = SIZE_MAX);

  Score score() const;

 private:
  void add_sample(const std::vector<Tensor>& actual, const Expected& expected);
  void add_predictions(const std::vector<Tensor>& actual, const Expected& expected, size_t photos);
  void add_rows(size_t output, Tensor ours, Tensor theirs, const Counted& counted);

  const Component* model_;
  std::map<size_t, Deviation> deviations_;  // For each float output.
  std::map<std::pair<size_t, std::string>, std::vector<Agreement::Row>> rows_;
  TaskMeasure task_;
  size_t samples_ = 0;
  size_t same_answers_ = 0;
};

}  // namespace hexport
