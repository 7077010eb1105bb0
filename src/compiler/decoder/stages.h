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

/// Whether the head's weights are the table of embeddings.
bool has_tied_head(const Model& model);

/// Gives a float head a second output: what its last layer reads, in the source's basis whatever the stream's becomes.
void add_head_input(Graph& head);

/// What any form of a stage takes, by its ports' roles, for tokens that start a text. `given` is the stream, the tokens
/// or their embeddings. The angles have two copies. An adapter's inputs are zero.
std::vector<Tensor> opening_inputs(const Graph& stage, const Tensor& given, const RopeAngles& angles);

/// The residual stream of some excerpts, on its way through a decoder a stage at a time.
class Activations {
 public:
  /// RoPE turns the excerpts as if they were spread over a context of this length, which changes the keys but no
  /// result.
  Activations(const Tensor& embedding, const RopeSettings& rope, const Excerpts& excerpts, int64_t context = 0);

  int64_t tokens() const { return angles_.front().cos.shape()[0]; }

  /// One for each excerpt.
  std::vector<Tensor>& streams() { return streams_; }

  /// A sample for each excerpt. The stage is borrowed. Valid until the streams change.
  Dataset inputs(const Graph& stage) const;

  /// Each stream becomes what `run` makes of its sample.
  void advance(const Graph& stage, const std::function<Tensor(const std::vector<Tensor>&)>& run);

 private:
  std::vector<RopeAngles> angles_;
  std::vector<Tensor> streams_;
};

}  // namespace hexport
