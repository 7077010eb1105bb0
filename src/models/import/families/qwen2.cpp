#include "models/import/decoder/family.h"

namespace hexport {
namespace {

/// Its queries, keys and values have biases, and no other layer does.
Value qwen2_block(Block& block, Value x) {
  x = block.join(x, block.attend(block.project_heads(block.norm(x, "input_layernorm"), /*biased=*/true)));
  return block.join(x, block.gated_mlp(block.norm(x, "post_attention_layernorm")));
}

}  // namespace

Json complete_qwen(const Settings& config) {
  return with_defaults(config, {{"sliding_window", 4096}}, [&](int64_t block) {
    return config.get("use_sliding_window", false) && block >= config.get("max_window_layers", 28);
  });
}

const DecoderFamily kQwen2{qwen2_block, complete_qwen};

}  // namespace hexport
