#include "runtime/train/examples.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/common/failure.h"
#include "support/common/text.h"

namespace hexport::train {
namespace {

/// Three times the classes of ImageNet-21k. A larger number is an id, or a quantity.
constexpr int64_t kMaxClasses = 65536;

void check_lengths(const Tensor& x, const Tensor& y) {
  if (x.shape().rank() == 0 || x.count() == 0) fail("x holds no examples: it is {}", to_string(x.type()));
  if (y.shape().rank() == 0 || y.count() == 0) fail("y holds no answers: it is {}", to_string(y.type()));
  if (x.shape()[0] != y.shape()[0]) {
    fail("x has {} and y has {}\n  the first axis of each counts the examples; x is {} and y is {}",
         counted(x.shape()[0], "example"), y.shape()[0], to_string(x.shape()), to_string(y.shape()));
  }
  if (x.shape()[0] < 2) fail("x has one example, and nothing can be learned from that");
}

Tensor finite_table(const Tensor& array, std::string_view name) {
  const int64_t columns = array.shape().count_after(0);
  Tensor table = array.to(DType::kF32).reshaped({array.shape()[0], columns});
  const Span<const float> values = table.values();
  const auto bad = std::ranges::find_if_not(values, [](float value) { return std::isfinite(value); });
  if (bad == values.end()) return table;
  const int64_t at = bad - values.begin();
  fail("{} holds {} in example {}, at element {}\n  drop such examples, or fill in their values", name,
       std::isnan(*bad) ? "NaN" : "a number beyond float32's range", at / columns, at % columns);
}

std::vector<int64_t> classes_in(const Tensor& y, int64_t limit) {
  constexpr const char* kOrElse = "to predict quantities, choose the squared-error loss";
  if (y.count() != y.shape()[0]) {
    fail("y is {}, but cross-entropy takes one class for each example\n  for one-hot rows give their argmax; {}",
         to_string(y.shape()), kOrElse);
  }
  const Tensor numbers = y.to(DType::kF64);
  std::vector<int64_t> classes;
  for (const double number : numbers.values<double>()) {
    if (number < 0 || number >= static_cast<double>(limit) || number != std::floor(number)) {
      fail("y holds {} in example {}, but a class is a whole number from 0 to {}\n  number the classes from 0; {}",
           number, classes.size(), limit - 1, kOrElse);
    }
    classes.push_back(static_cast<int64_t>(number));
  }
  if (std::ranges::min(classes) == std::ranges::max(classes))
    fail("every example is of class {}, so there is nothing to tell apart", classes[0]);
  return classes;
}

Loss loss_for(const Tensor& y, Loss asked) {
  if (asked != Loss::kAuto) return asked;
  return is_float(y.dtype()) ? Loss::kSquaredError : Loss::kCrossEntropy;
}

}  // namespace

Examples::Examples(const Tensor& x, const Tensor& y, const FitOptions& options) : loss(loss_for(y, options.loss)) {
  check_lengths(x, y);
  shape = x.shape().rank() == 1 ? Shape{1} : x.shape().part(1, x.shape().rank());
  features = finite_table(x, "x");
  const int64_t named = std::ssize(options.labels);
  if (loss == Loss::kCrossEntropy) {
    classes = classes_in(y, named > 0 ? named : kMaxClasses);
    outputs = std::max(named, std::ranges::max(classes) + 1);
  } else {
    if (named > 0) throw UsageError("labels name classes, and the squared-error loss has none");
    targets = finite_table(y, "y");
    outputs = targets.shape()[1];
  }
}

Split split(const Examples& examples, double share, Random& random) {
  const auto class_of = [&](int64_t row) { return examples.classes.empty() ? 0 : examples.classes[row]; };
  std::vector<int64_t> rows(examples.count());
  std::iota(rows.begin(), rows.end(), 0);
  random.shuffle(rows);
  std::ranges::stable_sort(rows, {}, class_of);

  Split split;
  for (size_t seen = 0; seen < rows.size(); ++seen) {
    const bool first_of_class = seen == 0 || class_of(rows[seen]) != class_of(rows[seen - 1]);
    const auto due = [&](size_t count) { return std::floor(share * static_cast<double>(count)); };
    (due(seen + 1) > due(seen) && !first_of_class ? split.validation : split.training).push_back(rows[seen]);
  }
  return split;
}

}  // namespace hexport::train
