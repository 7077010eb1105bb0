#include "api/jobs/fit.h"

#include <cmath>
#include <set>

#include "api/jobs/photo_examples.h"
#include "compiler/pipeline/samples.h"
#include "runtime/train/network_file.h"
#include "support/archives/npz.h"
#include "support/common/collect.h"
#include "support/common/tensor.h"
#include "support/common/text.h"
#include "support/onnx/metadata.h"
#include "support/platform/file.h"
#include "tasks/classes/table.h"
#include "tasks/text/unicode.h"

namespace hexport::api {
namespace {

LabelledArrays read_labelled_arrays(const FitRequest& request, Reporter& reporter) {
  const std::string name = request.data.path.string();
  if (std::error_code ignored; is_directory(request.data.path, ignored))
    throw UsageError(fmt::format("{} is a folder\n  to learn from photos, name a model with --backbone", name));
  if (!is_archive(request.data.path))
    fail("{} is not an .npz or .csv file\n  write one with numpy.savez(path, x=x, y=y)", name);
  const std::vector<NamedTensor> arrays =
      request.data.is_in_memory() ? request.data.arrays : read_npz(request.data.path);
  const auto array = [&](std::string_view wanted) {
    const auto found = std::ranges::find(arrays, wanted, &NamedTensor::name);
    if (found != arrays.end()) return found->tensor;
    std::vector<std::string> names;
    std::ranges::transform(arrays, std::back_inserter(names), &NamedTensor::name);
    fail("{} has no array named '{}', but {}\n  write it with numpy.savez(path, x=x, y=y)", name, wanted, join(names));
  };
  LabelledArrays data{array("x"), array("y")};
  if (request.options.loss == Loss::kAuto && is_float(data.y.dtype()) && holds_whole_numbers(data.y))
    reporter.warn("y holds floats, so they are taken for quantities\n  if they are classes, give --loss cross-entropy");
  return data;
}

/// Whole numbers are classes if they count from 0 or 1 without a gap, and repeat. Any others may be either.
Loss loss_for(const Table& table, const std::set<double>& numbers) {
  if (!std::ranges::all_of(numbers, [](double x) { return x == std::floor(x); })) return Loss::kSquaredError;
  const double first = *numbers.begin(), last = *numbers.rbegin();
  if ((first == 0 || first == 1) && last - first + 1 == numbers.size() && 2 * numbers.size() <= table.answers.size())
    return Loss::kCrossEntropy;
  throw UsageError(
      fmt::format("the column '{}' holds whole numbers, which may be classes or quantities\n  give --loss "
                  "cross-entropy or --loss squared-error",
                  table.predicted));
}

/// Without what is likelier a slip than another class: capitals, letters of full width, and a full stop.
std::string plainly_spelled(std::string_view name) {
  constexpr char32_t kFirstWide = 0xFF01, kLastWide = 0xFF5E;
  const std::string valid = Utf8Stream().push(name.substr(0, name.find_last_not_of('.') + 1));
  std::string plain;
  for (const char32_t code : codes_of(valid))
    plain += to_utf8(code >= kFirstWide && code <= kLastWide ? code - kFirstWide + '!' : code);
  return to_lower_case(plain);
}

/// Names the classes, in order, unless the user has.
Tensor classes_by_name(const Table& table, std::vector<std::string>& labels) {
  const std::set<std::string> names(table.answers.begin(), table.answers.end());
  std::map<std::string, std::string> spellings;
  for (const std::string& name : names) {
    if (const auto [other, added] = spellings.emplace(plainly_spelled(name), name); !added)
      fail("the column '{}' has both '{}' and '{}'\n  spell each class in one way", table.predicted, other->second,
           name);
  }
  if (labels.empty()) labels.assign(names.begin(), names.end());
  std::map<std::string_view, int64_t> numbers;
  for (int64_t number = 0; const std::string& label : labels) numbers.emplace(label, number++);
  return Tensor::of({std::ssize(table.answers)}, collect(table.answers, [&](const std::string& name) {
                      if (!numbers.contains(name)) throw UsageError(fmt::format("--labels lacks the class '{}'", name));
                      return numbers.at(name);
                    }));
}

/// Also puts the loss, and any names of classes, into `options`.
LabelledArrays examples_in_table(const FitRequest& request, FitOptions& options, Reporter& reporter) {
  const Table table = read_table(request.data.path, request.predicted);
  reporter.note(
      fmt::format("predicting the column '{}' from {}", table.predicted, counted(table.features.shape()[1], "other")));
  std::vector<double> numbers;
  std::string word;
  for (const std::string& answer : table.answers) {
    const std::optional<double> number = number_in(answer);
    number ? numbers.push_back(*number) : void(word = answer);
  }
  if (word.empty()) {
    if (options.loss == Loss::kAuto) options.loss = loss_for(table, {numbers.begin(), numbers.end()});
    return {table.features, Tensor::of({std::ssize(numbers)}, numbers)};
  }
  if (options.loss == Loss::kSquaredError || (!numbers.empty() && options.loss == Loss::kAuto)) {
    fail(
        "the column '{}' holds '{}', which is no number\n  drop such rows; or, if all are classes, give --loss "
        "cross-entropy",
        table.predicted, word);
  }
  return {table.features, classes_by_name(table, options.labels)};
}

}  // namespace

FittedFiles fit_network(const FitRequest& request, Reporter& reporter) {
  validate(request.options);
  if (!request.predicted.empty() && !is_table(request.data.path))
    throw UsageError("--predict names a column of a .csv file");
  std::optional<OutputFile> output;
  if (!request.output.empty()) {
    refuse_to_overwrite(request.output, {request.data.path, request.backbone});
    refuse_to_replace_with_network(request.output);
    output.emplace(request.output);
  }
  FitOptions options = request.options;
  const bool has_backbone = !request.backbone.empty();
  const auto [x, y] = has_backbone                  ? examples_in_photos(request, options, reporter)
                      : is_table(request.data.path) ? examples_in_table(request, options, reporter)
                                                    : read_labelled_arrays(request, reporter);

  options.progress = [&](const FitEpoch& epoch, int epochs) {
    reporter.progress("training epochs", epoch.number, epochs, Reporter::Unit::kItems);
    return !request.options.progress || request.options.progress(epoch, epochs);
  };
  reporter.progress("training epochs", 0, std::max(options.epochs, 1), Reporter::Unit::kItems);
  FittedFiles fitted{fit(x, y, options), options.labels, request.backbone,
                     has_backbone ? options.metadata[metadata::kFeature] : "", request.output};
  if (output) {
    output->write(bytes_of(fitted.onnx));
    output->commit();
  }
  return fitted;
}

}  // namespace hexport::api
