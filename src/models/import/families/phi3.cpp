#include "models/import/decoder/family.h"

namespace hexport {
namespace {

/// Phi-3, Phi-3.5 and Phi-4-mini: Llama's block, with the layers that read one value stored as one.
Value phi3_block(Block& block, Value x) {
  const auto [heads, shared] = block.head_counts();
  const int64_t size = block.head_size(), hidden = block.config().count("intermediate_size", INT32_MAX);
  block.unfuse(
      "self_attn.qkv_proj",
      {{"self_attn.q_proj", heads * size}, {"self_attn.k_proj", shared * size}, {"self_attn.v_proj", shared * size}});
  block.unfuse("mlp.gate_up_proj", {{"mlp.gate_proj", hidden}, {"mlp.up_proj", hidden}});
  return llama_block(block, x);
}

Json complete_phi3(const Settings& config) {
  Json whole = with_defaults(
      config, {{"rms_norm_eps", 1e-5}, {"original_max_position_embeddings", 4096}, {kMayTurnInPart, true}},
      [](int64_t) { return true; });
  for (const char* key : {"rope_scaling", "rope_parameters"}) {  // LongRoPE has had other names.
    if (config.has(key) && config.section(key).has("short_factor")) whole[key]["rope_type"] = "longrope";
  }
  return whole;
}

}  // namespace

const DecoderFamily kPhi3{phi3_block, complete_phi3};

}  // namespace hexport
