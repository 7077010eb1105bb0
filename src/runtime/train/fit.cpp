#include "runtime/train/fit.h"

#include <algorithm>
#include <cmath>

#include "runtime/train/adamw.h"
#include "runtime/train/network_file.h"
#include "runtime/train/objective.h"
#include "support/common/cancel.h"
#include "support/common/failure.h"
#include "support/platform/cpu.h"
#include "support/platform/thread_pool.h"

namespace hexport {
namespace train {
namespace {

// Far beyond a head. Training holds five floats for each parameter, and two for each value of a batch.
constexpr size_t kMaxHiddenLayers = 64;
constexpr int64_t kMaxParameters = 100'000'000;
constexpr int64_t kMaxBatchValues = 1'000'000'000;
constexpr int kMaxEpochs = 1'000'000;

std::vector<int64_t> widths_of(const Examples& examples, const FitOptions& options) {
  std::vector<int64_t> widths{examples.shape.count()};
  widths.insert(widths.end(), options.hidden.begin(), options.hidden.end());
  widths.push_back(examples.outputs);
  return widths;
}

int64_t count_parameters(const std::vector<int64_t>& widths) {
  int64_t count = 0;
  for (size_t index = 1; index < widths.size() && count <= kMaxParameters; ++index)
    count += std::min(saturating_multiply(widths[index - 1] + 1, widths[index]), kMaxParameters + 1);
  if (count <= kMaxParameters) return count;
  fail("a network from {} features to {} outputs by these layers is beyond the limit of 100 million parameters",
       widths.front(), widths.back());
}

int64_t batch_rows(const std::vector<int64_t>& widths, int64_t examples, const FitOptions& options) {
  const int64_t rows = std::min(options.batch_size, examples);
  int64_t values = 0;
  for (const int64_t width : widths) values += rows * width;
  if (values <= kMaxBatchValues) return rows;
  fail("a batch of {} examples has {} values in these layers, beyond the limit of a billion\n  take smaller batches",
       rows, values);
}

int default_epochs(int64_t batches, int64_t least_steps) {
  constexpr int64_t kEpochs = 12;  // Fashion-MNIST's validation split gains half a point from twice as many.
  return static_cast<int>(std::max(kEpochs, ceil_div(least_steps, batches)));
}

bool is_better(const FitEpoch& epoch, const FitEpoch& best) {
  if (!best.validation) return true;
  const FitScore &ours = *epoch.validation, &theirs = *best.validation;
  return ours.accuracy != theirs.accuracy ? ours.accuracy > theirs.accuracy : ours.loss < theirs.loss;
}

bool is_finite(const Layer& layer) { return are_finite(layer.weights) && are_finite(layer.bias); }

class Trainer {
 public:
  Trainer(const Examples& examples, const FitOptions& options)
      : examples_(examples),
        options_(options),
        widths_(widths_of(examples, options)),
        parameters_(count_parameters(widths_)),
        random_(options.seed),
        layers_(random_layers(widths_, random_)),
        rows_(split(examples, options.validation, random_)),
        batch_rows_(batch_rows(widths_, std::ssize(rows_.training), options)),
        kernels_(kernels_for(best_isa())),
        pool_(options.threads),
        scaling_(examples.features, rows_.training),
        objective_(examples, rows_.training, kernels_),
        passes_(widths_, batch_rows_, kernels_, pool_),
        optimizer_(widths_, options.weight_decay, pool_) {
    scaling_.temper_rare_columns();
  }

  FitReport run() {
    FitReport report{.loss = examples_.loss,
                     .widths = widths_,
                     .parameters = parameters_,
                     .training_examples = std::ssize(rows_.training),
                     .validation_examples = std::ssize(rows_.validation)};
    const int64_t batches = batches_in(rows_.training);
    const int epochs = options_.epochs > 0 ? options_.epochs : default_epochs(batches, options_.least_steps);
    Layers best;
    for (int number = 1; number <= epochs && !report.cancelled; ++number) {
      const FitEpoch epoch = run_epoch(number, (number - 1) * batches, epochs * batches);
      if (is_better(epoch, report.kept)) report.kept = epoch, best = layers_;
      report.history.push_back(epoch);
      report.cancelled = options_.progress && !options_.progress(epoch, epochs);
    }
    report.onnx = for_unscaled_data(std::move(best));
    return report;
  }

 private:
  int64_t batches_in(const std::vector<int64_t>& rows) const { return ceil_div(std::ssize(rows), batch_rows_); }

  FitEpoch run_epoch(int number, int64_t step, int64_t steps) {
    random_.shuffle(rows_.training);
    FitEpoch epoch{number, pass_over(rows_.training, [&](int64_t rows) {
                     const double rate = options_.learning_rate * schedule(step++, steps);
                     optimizer_.step(layers_, passes_.backward(layers_, rows), rate);
                   })};
    check_convergence(epoch);
    if (!rows_.validation.empty()) epoch.validation = pass_over(rows_.validation, [](int64_t) {});
    return epoch;
  }

  /// The batches are as equal as can be, since a last one of a few rows would be a step on noise.
  FitScore pass_over(const std::vector<int64_t>& rows, FunctionRef<void(int64_t rows)> after_batch) {
    const int64_t count = std::ssize(rows), batches = batches_in(rows), features = widths_.front();
    FitScore totals;
    for (int64_t index = 0; index < batches; ++index) {
      stop_if_cancelled();
      const Span<const int64_t> batch(rows.data() + count * index / batches,
                                      rows.data() + count * (index + 1) / batches);
      pool_.run(std::ssize(batch), [&](int64_t row, int) {
        scaling_.apply(&examples_.features.values()[batch[row] * features], passes_.input() + row * features);
      });
      objective_.differentiate(batch, passes_.forward(layers_, std::ssize(batch)), totals);
      after_batch(std::ssize(batch));
    }
    return {totals.loss / static_cast<double>(count), totals.accuracy / static_cast<double>(count)};
  }

  void check_convergence(const FitEpoch& epoch) const {
    // Adam's steps are bounded, so its loss seldom overflows. No run that works is this much worse than guessing.
    constexpr double kDiverged = 100;
    const double guessing = objective_.loss_of_guessing();
    if (epoch.training.loss <= kDiverged * guessing && std::ranges::all_of(layers_, is_finite)) return;
    fail("the training diverged in epoch {}: its loss is {:.3g}, where guessing has {:.3g}\n  lower the learning rate",
         epoch.number, epoch.training.loss, guessing);
  }

  /// The scaling costs nothing once it is part of the first layer, so it is left apart only where int8 needs that.
  std::string for_unscaled_data(Layers layers) const {
    ExplicitScaling apart;
    if (scaling_.columns_can_share_a_range()) {
      scaling_.fold_into_first(layers.front());
    } else {
      apart = scaling_.as_operators();
    }
    objective_.unscale(layers.back());
    if (are_finite(apart.factors) && std::ranges::all_of(layers, is_finite))
      return to_onnx(apart, layers, examples_.shape, options_);
    fail("the weights for data of this magnitude are beyond float32's range\n  scale x and y to nearer 1");
  }

  const Examples& examples_;
  const FitOptions& options_;
  std::vector<int64_t> widths_;
  int64_t parameters_;
  Random random_;
  Layers layers_;
  Split rows_;
  int64_t batch_rows_;
  const Kernels& kernels_;
  ThreadPool pool_;
  Scaling scaling_;
  Objective objective_;
  Backpropagation passes_;
  AdamW optimizer_;
};

}  // namespace
}  // namespace train

const char* name_of(Loss loss) {
  constexpr const char* kNames[] = {"auto", "cross-entropy", "squared-error"};
  return kNames[static_cast<size_t>(loss)];
}

void validate(const FitOptions& options) {
  const auto require = [](bool holds, const char* message) {
    if (!holds) throw UsageError(message);
  };
  const auto is_width = [](int64_t width) { return width > 0 && width <= train::kMaxParameters; };
  require(options.hidden.size() <= train::kMaxHiddenLayers, "there are more hidden layers than the limit of 64");
  require(std::ranges::all_of(options.hidden, is_width), "a hidden layer must have from 1 to 100 million units");
  require(options.loss <= Loss::kSquaredError, "the loss must be auto, cross-entropy or squared-error");
  require(options.epochs >= 0 && options.epochs <= train::kMaxEpochs, "the epochs must be from 0 to a million");
  require(options.batch_size > 0, "the batch size must be at least 1");
  require(options.learning_rate > 0 && std::isfinite(options.learning_rate), "the learning rate must be above 0");
  require(options.weight_decay >= 0 && std::isfinite(options.weight_decay), "the weight decay must be 0 or more");
  require(options.validation >= 0 && options.validation < 1, "the validation share must be from 0 to below 1");
  require(options.threads >= 0, "the number of threads must not be negative");
}

FitReport fit(const Tensor& x, const Tensor& y, const FitOptions& options) {
  validate(options);
  const train::Examples examples(x, y, options);
  return train::Trainer(examples, options).run();
}

}  // namespace hexport
