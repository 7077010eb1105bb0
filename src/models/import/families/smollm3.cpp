#include "models/import/decoder/family.h"
#include "support/json/integers.h"

namespace hexport {
namespace {

/// Every fourth block does without RoPE. Despite its name, `no_rope_layers` has 1 for those that have it.
bool has_rope(const Settings& config, int64_t block) {
  if (!config.has("no_rope_layers")) return (block + 1) % config.count("no_rope_layer_interval", INT32_MAX, 4) != 0;
  const std::vector<int32_t> marks = integers_under(config, "no_rope_layers");
  if (block >= std::ssize(marks)) fail("{}: \"no_rope_layers\" must have a number for each block", config.source());
  return marks[block] != 0;
}

Value smollm3_block(Block& block, Value x) {
  const bool biased = block.config().get("attention_bias", false);
  Block::Heads heads = block.project_heads(block.norm(x, "input_layernorm"), biased);
  heads.turns = has_rope(block.config(), block.index());
  x = block.join(x, block.attend(heads, biased));
  return block.join(x,
                    block.gated_mlp(block.norm(x, "post_attention_layernorm"), block.config().get("mlp_bias", false)));
}

Json complete_smollm3(const Settings& config) {
  return with_defaults(
      config, {{"rope_theta", 2e6}, {"num_key_value_heads", 4}, {"tie_word_embeddings", true}},
      [&](int64_t block) { return config.get("use_sliding_window", false) && !has_rope(config, block); });
}

}  // namespace

const DecoderFamily kSmolLm3{smollm3_block, complete_smollm3};

}  // namespace hexport
