#include "compiler/comparison.h"

#include <cmath>
#include <numeric>

#include "quant/agreement.h"

namespace hexport {
namespace {

constexpr size_t kWorstRows = 5;

/// Classes and indices are right or wrong. This is the cosine that they would have as one-hot vectors.
double share_equal(const Tensor& a, const Tensor& b) {
  const auto equal = std::transform_reduce(a.values().begin(), a.values().end(), b.values().begin(), 0.0, std::plus(),
                                           std::equal_to());
  return a.count() == 0 ? 1 : equal / a.count();
}

void summarize(std::vector<Agreement::Row> rows, size_t samples, Agreement& agreement) {
  std::vector<double> means(samples);
  for (const Agreement::Row& row : rows) means[row.sample] += row.cosine * samples / rows.size();
  for (const double mean : means) agreement.cosine += mean / samples;
  double squares = 0;
  for (const double mean : means) squares += (mean - agreement.cosine) * (mean - agreement.cosine);
  agreement.standard_error = samples > 1 ? std::sqrt(squares / (samples - 1) / samples) : 0;

  std::ranges::stable_sort(rows, {}, &Agreement::Row::cosine);
  agreement.first_percentile = rows[(rows.size() - 1) / 100].cosine;
  rows.resize(std::min(rows.size(), kWorstRows));
  agreement.worst_rows = std::move(rows);
}

}  // namespace

bool is_classifier(const SourceModel& model) {
  const GraphOutput& first = model.graph.outputs().front();
  const Shape& shape = model.graph[first.node].type.shape;
  return !model.labels.empty() || (first.name == "logits" && shape.rank() == 2 && shape[0] == 1 && shape[1] > 1);
}

int64_t top_class(const Tensor& logits) { return std::ranges::max_element(logits.values()) - logits.values().begin(); }

void Comparison::add(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected) {
  for (size_t output = 0; output < expected.size(); ++output) {
    const auto grid = model_.grids.find(model_.graph.outputs()[output].name);
    const int prefix = grid == model_.grids.end() ? 0 : grid->second.prefix;
    Tensor ours = actual[output].to(DType::kF32), theirs = expected[output].to(DType::kF32);
    if (ours.shape().rank() != 3 || ours.shape()[2] == 1) {  // Only tokens are compared one by one.
      ours = ours.reshaped({ours.count()});
      theirs = theirs.reshaped({ours.count()});
    }
    const std::vector<double> cosines =
        is_float(expected[output].dtype()) ? row_cosines(ours, theirs) : std::vector{share_equal(ours, theirs)};
    for (int row = 0; row < std::ssize(cosines); ++row) {
      if (row > 0 && row < prefix) continue;  // Registers are the model's scratch, which nobody reads.
      const char* part = prefix == 0 ? "" : row == 0 ? "class" : "patches";
      rows_[{output, part}].push_back({samples_, std::max(row - prefix, 0), cosines[row]});
    }
  }
  if (is_classifier(model_))
    same_answers_ += top_class(actual[0].to(DType::kF32)) == top_class(expected[0].to(DType::kF32));
  ++samples_;
}

Score Comparison::score() const {
  Score score{samples_};
  for (const auto& [key, rows] : rows_) {
    summarize(rows, samples_,
              score.agreements.emplace_back(Agreement{model_.graph.outputs()[key.first].name, key.second}));
  }
  if (is_classifier(model_) && samples_ > 0) score.top1 = static_cast<double>(same_answers_) / samples_;
  return score;
}

}  // namespace hexport
