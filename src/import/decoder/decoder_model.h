#pragma once

#include "text/language.h"
#include "text/rope.h"

namespace hexport {

inline constexpr std::string_view kDecoderArchitectures[] = {"llama", "qwen2", "qwen3"};

/// Weights are [out, in], and stay mapped in the source's own type. A bias may be absent.
struct Projection {
  Tensor weights, bias;
};

/// x += output(attention(rope(query(n)), rope(key(n)), value(n))), then x += down(silu(gate(n)) * up(n)), where each n
/// is an RMSNorm of x.
struct DecoderBlock {
  Tensor attention_gain, mlp_gain;
  Tensor query_gain, key_gain;  ///< Of an RMSNorm of each head before RoPE; absent but in Qwen3.
  Projection query, key, value, output, gate, up, down;
};

/// A decoder of the Llama family. It becomes graphs a block at a time, so that no more than one is ever held in float.
struct DecoderModel {
  Tensor embedding;  ///< [vocabulary, width].
  std::vector<DecoderBlock> blocks;
  Tensor final_gain;
  Tensor head;  ///< Absent if it is the embedding.

  RopeSettings rope;
  float epsilon = 1e-5f;
  int64_t trained_context = 0;  ///< 0 if the source does not say.

  Language language;
  std::string name, revision, architecture;
  uint64_t float_bytes = 0;

  int64_t vocabulary() const { return embedding.shape()[0]; }
  int64_t width() const { return embedding.shape()[1]; }
};

}  // namespace hexport
