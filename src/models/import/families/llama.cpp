#include "models/import/decoder/family.h"

namespace hexport {

Value llama_block(Block& block, Value x) {
  const bool biased = block.config().get("attention_bias", false);
  x = block.join(x, block.attend(block.project_heads(block.norm(x, "input_layernorm"), biased), biased));
  return block.join(x,
                    block.gated_mlp(block.norm(x, "post_attention_layernorm"), block.config().get("mlp_bias", false)));
}

const DecoderFamily kLlama{llama_block};

}  // namespace hexport
