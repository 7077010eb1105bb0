#include "compiler/decoder/activations.h"

namespace hexport {

Activations::Activations(const Tensor& embedding, const Excerpts& excerpts) {
  for (const Sequence& excerpt : excerpts) streams_.push_back(embed(embedding, excerpt));
}

Dataset Activations::inputs(const Shape& shape, const std::vector<Tensor>& others) const {
  return {streams_.size(), [=, this](size_t index) {
            std::vector<Tensor> sample = others;
            sample.insert(sample.begin(), streams_[index].reshaped(shape));
            return sample;
          }};
}

void Activations::advance(const Dataset& inputs, const std::function<Tensor(const std::vector<Tensor>&)>& run) {
  for (size_t index = 0; index < streams_.size(); ++index) streams_[index] = run(inputs.load(index));
}

}  // namespace hexport
