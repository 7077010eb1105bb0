#include "models/import/decoder/block.h"
#include "models/import/families/architectures.h"

namespace hexport {

Value llama_block(Block& block, Value x) {
  const bool biased = block.config().get("attention_bias", false);
  x = block.join(x, block.attend(block.project_heads(block.norm(x, "input_layernorm"), biased), biased));
  return block.join(x,
                    block.gated_mlp(block.norm(x, "post_attention_layernorm"), block.config().get("mlp_bias", false)));
}

}  // namespace hexport
