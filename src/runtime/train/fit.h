#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "support/common/tensor.h"

namespace hexport {

/// kAuto is cross-entropy for a `y` of integers or booleans, and squared error for one of floats.
enum class Loss : uint8_t { kAuto, kCrossEntropy, kSquaredError };

/// "auto", "cross-entropy" or "squared-error".
const char* name_of(Loss loss);

struct FitScore {
  double loss = 0;      ///< The mean cross-entropy in nats, or the mean squared error in the units of `y`.
  double accuracy = 0;  ///< From 0 to 1; with squared error, 0.
};

struct FitEpoch {
  int number = 0;                      ///< From 1.
  FitScore training;                   ///< Over the epoch's batches, as the weights changed.
  std::optional<FitScore> validation;  ///< None if no example was held out.
};

struct FitOptions {
  std::vector<int64_t> hidden{256};  ///< The widths of the ReLU layers; none for a linear model.
  Loss loss = Loss::kAuto;
  int epochs = 0;              ///< 0 for 12, or as many more as few examples need.
  int64_t least_steps = 1000;  ///< That need. Adam moves a weight by about the learning rate in each.
  int64_t batch_size = 128;
  double learning_rate = 2e-3;  ///< AdamW's, at its peak.
  double weight_decay = 0.05;
  double validation = 0.1;  ///< The share of the examples, and of each class, to hold out.
  uint64_t seed = 0;
  int threads = 0;  ///< 0 for one on each core. The result does not depend on it.

  std::vector<std::string> labels;              ///< The classes' names, which `compile` carries into the bundle.
  std::map<std::string, std::string> metadata;  ///< For the ONNX file.

  /// Called on the calling thread after each epoch. It may throw, or return false to stop with the best network so far.
  std::function<bool(const FitEpoch& epoch, int epochs)> progress;
};

struct FitReport {
  /// The network as an ONNX file, from `input` to `logits`, both f32 with a free batch axis. It takes `x` unscaled.
  std::string onnx;

  Loss loss = Loss::kAuto;      ///< The one that was used.
  std::vector<int64_t> widths;  ///< From the features to the outputs.
  int64_t parameters = 0;
  int64_t training_examples = 0;
  int64_t validation_examples = 0;
  std::vector<FitEpoch> history;
  FitEpoch kept;  ///< The epoch whose weights these are: the best on the validation split, or else the last.
  bool cancelled = false;
};

/// Throws a UsageError for what no data could make sense of. `fit` starts with it.
void validate(const FitOptions& options);

/// Trains a dense network. `x` has an example, of any shape and type, at each index of its first axis. `y` has as many
/// classes, numbered from 0, or as many numbers or rows of them. Equal arguments give equal bytes on any CPU.
/// Throws Failure for data that cannot be learned from, and if the training diverges.
FitReport fit(const Tensor& x, const Tensor& y, const FitOptions& options = {});

}  // namespace hexport
