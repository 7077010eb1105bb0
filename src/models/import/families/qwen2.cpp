#include "models/import/decoder/block.h"
#include "models/import/families/architectures.h"

namespace hexport {

/// Its queries, keys and values have biases, and no other layer does.
Value qwen2_block(Block& block, Value x) {
  x = block.join(x, block.attend(block.project_heads(block.norm(x, "input_layernorm"), /*biased=*/true)));
  return block.join(x, block.gated_mlp(block.norm(x, "post_attention_layernorm")));
}

}  // namespace hexport
