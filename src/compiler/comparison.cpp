#include "compiler/comparison.h"

#include "quant/agreement.h"

namespace hexport {

void Comparison::add(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected) {
  for (size_t output = 0; output < expected.size(); ++output) {
    const auto grid = model_.grids.find(model_.graph.outputs()[output].name);
    const int prefix = grid == model_.grids.end() ? 0 : grid->second.prefix;
    const std::vector<double> cosines = row_cosines(actual[output].to(DType::kF32), expected[output].to(DType::kF32));
    for (int row = 0; row < std::ssize(cosines); ++row) {
      if (row > 0 && row < prefix) continue;  // Registers are the model's scratch, which nobody reads.
      Sum& sum = sums_[{output, prefix == 0 ? "" : row == 0 ? "class" : "patches"}];
      sum.cosines += cosines[row];
      ++sum.rows;
    }
  }
}

std::vector<Agreement> Comparison::agreements() const {
  std::vector<Agreement> agreements;
  agreements.reserve(sums_.size());
  for (const auto& [key, sum] : sums_) {
    agreements.push_back({model_.graph.outputs()[key.first].name, key.second, sum.cosines / sum.rows});
  }
  return agreements;
}

}  // namespace hexport
