#pragma once

#include "runtime/generation/lora/adapter.h"
#include "runtime/generation/rope.h"
#include "runtime/generation/sight.h"
#include "tasks/text/language.h"
#include "tasks/text/tokenizer.h"

namespace hexport {

inline constexpr std::string_view kDecoderArchitectures[] = {"llama", "qwen2", "qwen3"};
inline constexpr std::string_view kVisionLanguageArchitectures[] = {"idefics3", "smolvlm"};

/// Weights are [out, in], and stay mapped in the source's own type. A bias may be absent.
struct Projection {
  Tensor weights, bias;
  std::optional<LowRank> update;  ///< Of a merged adapter.
};

/// x += output(attention(rope(query(n)), rope(key(n)), value(n))), then x += down(silu(gate(n)) * up(n)), where each n
/// is an RMSNorm of x.
struct DecoderBlock {
  Tensor attention_gain, mlp_gain;
  Tensor query_gain, key_gain;  ///< Of an RMSNorm of each head before RoPE; absent but in Qwen3.
  Projection query, key, value, output, gate, up, down;
};

/// A block's projections, by their names in Transformers.
inline constexpr std::pair<std::string_view, Projection DecoderBlock::*> kProjections[] = {
    {"self_attn.q_proj", &DecoderBlock::query}, {"self_attn.k_proj", &DecoderBlock::key},
    {"self_attn.v_proj", &DecoderBlock::value}, {"self_attn.o_proj", &DecoderBlock::output},
    {"mlp.gate_proj", &DecoderBlock::gate},     {"mlp.up_proj", &DecoderBlock::up},
    {"mlp.down_proj", &DecoderBlock::down}};

/// A decoder of the Llama family. It becomes graphs a block at a time, so that they need not all be held in float.
struct DecoderModel {
  Tensor embedding;  ///< [vocabulary, width].
  std::vector<DecoderBlock> blocks;
  Tensor final_gain;
  Tensor head;  ///< Absent if it is the embedding.

  RopeSettings rope;
  float epsilon = 1e-5f;
  int64_t trained_context = 0;  ///< 0 if the source does not say.

  Language language;
  std::optional<Vision> vision;  ///< If the source also has an encoder, which `import_model` gives.
  std::string name, revision, architecture, merged_adapter;
  uint64_t float_bytes = 0;

  int64_t vocabulary() const { return embedding.shape()[0]; }
  int64_t width() const { return embedding.shape()[1]; }
  Tokenizer tokenizer() const { return {language.tokenizer.text(), "tokenizer.json"}; }
};

}  // namespace hexport
