#pragma once

#include <map>

#include "import/source_model.h"

namespace hexport {

/// The mean cosine between the rows of an output and the float model's.
struct Agreement {
  std::string output;
  std::string part;  ///< "class" or "patches" of an output whose tokens are both; otherwise empty.
  double cosine = 0;

  std::string label() const { return part.empty() ? output : output + " (" + part + ")"; }
};

/// Gathers agreement over any number of samples.
class Comparison {
 public:
  explicit Comparison(const SourceModel& model) : model_(model) {}

  /// Both are in the order of the model's outputs.
  void add(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected);

  std::vector<Agreement> agreements() const;

 private:
  struct Sum {
    double cosines = 0;
    size_t rows = 0;
  };

  const SourceModel& model_;
  std::map<std::pair<size_t, std::string>, Sum> sums_;
};

}  // namespace hexport
