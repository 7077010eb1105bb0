#pragma once

// What DINOv3, DINOv2 and ViT have in common. Their weights are renamed to DINOv3's names.

#include "import/checkpoint/network.h"
#include "ops/resize.h"

namespace hexport {

struct Patches {
  Value tokens;  ///< [1, rows * columns, channels]
  int rows = 0;
  int columns = 0;
};

/// Pixels beyond the last whole patch are left out, as in Transformers.
Patches embed_patches(Network& network);

/// The class token, any registers, and the patches, with learned positions added where the checkpoint has them. Those
/// are resampled to the patches' grid by `resize`, whose axes this fills in.
Value assemble_tokens(Network& network, const Patches& patches, Resize resize = {});

struct Encoder {
  int64_t heads = 0;
  float epsilon = 0;
  Unary::Function activation = Unary::Function::kGelu;
  bool gated = false;
  bool query_bias = true, key_bias = true, value_bias = true, projection_bias = true, mlp_bias = true;
  Value cos, sin;  ///< RoPE's tables, if it has RoPE.

  /// Runs the pre-norm blocks and the final norm. Returns the tokens; adds nothing to the outputs.
  Value run(Network& network, Value tokens);

  /// Adds `last_hidden_state` and, if given, `pooler_output`.
  static void output_features(Network& network, const Patches& patches, Value tokens, Value pooled);

  /// After `run`, adds the normed patches of these blocks as `layer_N`.
  void output_layers(Network& network, const Patches& patches, const std::vector<int>& layers) const;

  std::vector<Value> block_outputs;
};

/// [1, channels]
Value class_token(Value tokens);

/// More than any trained model has, by a wide margin.
inline constexpr int64_t kMaxHeads = 1024;

}  // namespace hexport
