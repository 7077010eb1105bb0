#include <cmath>

#include "models/import/decoder/family.h"

namespace hexport {
namespace {

constexpr Block::Gain kStoredLessOne{.offset = 1};

/// Each branch has a norm at both ends, and so has each head of the queries and keys.
Value gemma3_block(Block& block, Value x) {
  const Settings& config = block.config();
  const bool biased = config.get("attention_bias", false);
  const auto norm = [&](Value value, const char* layer) { return block.norm(value, layer, kStoredLessOne); };
  if (block.index() == 0) x = block.scale(x, std::sqrt(static_cast<float>(x.shape()[-1])));
  Block::Heads heads = block.project_heads(norm(x, "input_layernorm"), biased);
  heads.queries = block.norm_heads(heads.queries, "self_attn.q_norm", kStoredLessOne);
  heads.keys = block.norm_heads(heads.keys, "self_attn.k_norm", kStoredLessOne);
  heads.scale = 1 / std::sqrt(positive_in(config, "query_pre_attn_scalar", 256));
  x = block.join(x, norm(block.attend(heads, biased), "post_attention_layernorm"));
  return block.join(x, norm(block.gated_mlp(norm(x, "pre_feedforward_layernorm")), "post_feedforward_layernorm"));
}

Value gemma3_ending(Block& block, Value x) { return block.norm(x, "norm", kStoredLessOne); }

/// Five blocks in six slide. The configurations of the larger models leave most settings out.
Json complete_gemma3(const Settings& config) {
  for (const char* key : {"final_logit_softcapping", "attn_logit_softcapping", "use_bidirectional_attention"}) {
    if (config.has(key) && config.json()[key] != false)
      fail("{}: hexport knows Gemma 3 only without {}", config.source(), key);
  }
  const Json defaults = {{"vocab_size", 262208},
                         {"num_attention_heads", 8},
                         {"num_key_value_heads", 4},
                         {"head_dim", 256},
                         {"max_position_embeddings", 131072},
                         {"sliding_window", 4096},
                         {"tie_word_embeddings", true},
                         {"rope_theta", 1e6},
                         {"rope_local_base_freq", 1e4}};
  const int64_t period = config.count("sliding_window_pattern", INT32_MAX, 6);
  Json whole = with_defaults(config, defaults, [=](int64_t block) { return (block + 1) % period != 0; });
  whole["hidden_act"] = config.get<std::string>("hidden_activation", "gelu_pytorch_tanh");
  return whole;
}

}  // namespace

const DecoderFamily kGemma3{gemma3_block, complete_gemma3, gemma3_ending};

}  // namespace hexport
