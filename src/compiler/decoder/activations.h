#pragma once

#include "compiler/decoder/excerpts.h"
#include "compiler/quant/dataset.h"

namespace hexport {

/// The residual stream of some excerpts, on its way through a decoder a stage at a time.
class Activations {
 public:
  Activations(const Tensor& embedding, const Excerpts& excerpts);

  int64_t tokens() const { return streams_.front().shape().rows(); }

  /// For each excerpt, its stream in this shape, and then `others`. Valid until `advance`.
  Dataset inputs(const Shape& shape, const std::vector<Tensor>& others = {}) const;

  /// Each stream becomes what `run` makes of its sample of `inputs`.
  void advance(const Dataset& inputs, const std::function<Tensor(const std::vector<Tensor>&)>& run);

 private:
  std::vector<Tensor> streams_;
};

}  // namespace hexport
