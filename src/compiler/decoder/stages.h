#pragma once

#include "compiler/decoder/excerpts.h"
#include "compiler/ir/interpreter.h"
#include "compiler/quant/dataset.h"
#include "support/platform/file.h"

namespace hexport {

/// A float stage, or a CPU's program of one, for so many tokens. Any arithmetic on its weights is carried out.
Graph take_stage(const Graph& stage, int64_t tokens, const Machine& machine);

/// Moves a finished stage's constants out of memory, into nameless files in the folder of `beside`.
void put_on_disk(Graph& stage, const Path& beside);

/// In place of the lookup: a stage that takes embeddings, and makes the stream of them as they are.
Graph entrance_stage(int64_t width, int64_t tokens);

/// What any form of a stage takes, by its ports' roles, for tokens that start a text. `given` is the stream, the tokens
/// or their embeddings. The angles have two copies. An adapter's inputs are zero.
std::vector<Tensor> opening_inputs(const Graph& stage, const Tensor& given, const RopeAngles& angles);

/// The residual stream of some excerpts, on its way through a decoder a stage at a time.
class Activations {
 public:
  Activations(const Tensor& embedding, const RopeSettings& rope, const Excerpts& excerpts);

  int64_t tokens() const { return angles_.cos.shape()[0]; }

  /// A sample for each excerpt. The stage is borrowed. Valid until `advance`.
  Dataset inputs(const Graph& stage) const;

  /// Each stream becomes what `run` makes of its sample.
  void advance(const Graph& stage, const std::function<Tensor(const std::vector<Tensor>&)>& run);

 private:
  RopeAngles angles_;
  std::vector<Tensor> streams_;
};

}  // namespace hexport
