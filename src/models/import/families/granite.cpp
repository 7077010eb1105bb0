#include "models/import/decoder/family.h"

namespace hexport {
namespace {

/// Llama's block, with a factor on the embeddings, on the scores and on each branch.
Value granite_block(Block& block, Value x) {
  const Settings& config = block.config();
  const bool biased = config.get("attention_bias", false);
  const auto add = [&](Value branch) {
    x = block.join(x, block.scale(branch, positive_in(config, "residual_multiplier", 1)));
  };
  if (block.index() == 0) x = block.scale(x, positive_in(config, "embedding_multiplier", 1));
  Block::Heads heads = block.project_heads(block.norm(x, "input_layernorm"), biased);
  heads.scale = positive_in(config, "attention_multiplier", 1);
  add(block.attend(heads, biased));
  add(block.gated_mlp(block.norm(x, "post_attention_layernorm"), config.get("mlp_bias", false)));
  return x;
}

/// The norm takes the logits' factor, so that the head can stay tied to the embeddings.
Value granite_ending(Block& block, Value x) {
  return block.norm(x, "norm", {.factor = 1 / positive_in(block.config(), "logits_scaling", 1)});
}

}  // namespace

const DecoderFamily kGranite{.build = granite_block, .ending = granite_ending};

}  // namespace hexport
