#include "models/import/decoder/family.h"

namespace hexport {
namespace {

/// Each head of its queries and keys has a norm before RoPE.
Value qwen3_block(Block& block, Value x) {
  const bool biased = block.config().get("attention_bias", false);
  Block::Heads heads = block.project_heads(block.norm(x, "input_layernorm"), biased);
  heads.queries = block.norm_heads(heads.queries, "self_attn.q_norm");
  heads.keys = block.norm_heads(heads.keys, "self_attn.k_norm");
  x = block.join(x, block.attend(heads, biased));
  return block.join(x, block.gated_mlp(block.norm(x, "post_attention_layernorm")));
}

Json complete_qwen3(const Settings& config) {
  return with_defaults({complete_qwen(config), config.source()}, {{"head_dim", 128}});
}

}  // namespace

const DecoderFamily kQwen3{qwen3_block, complete_qwen3};

}  // namespace hexport
