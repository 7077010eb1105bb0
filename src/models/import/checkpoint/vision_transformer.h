#pragma once

// What DINOv3, DINOv2, ViT and SigLIP have in common. Their weights are renamed to DINOv3's names.

#include "core/ops/reduce.h"
#include "core/ops/resize.h"
#include "models/import/checkpoint/network.h"
#include "models/import/checkpoint/rope_tables.h"

namespace hexport {

/// More than any trained model has, by a wide margin.
inline constexpr int64_t kMaxBlocks = 1024, kMaxHeads = 1024;

struct VitSettings {
  int64_t blocks = 0;
  int64_t heads = 0;
  float epsilon = 0;
  Unary::Function activation = Unary::Function::kGelu;
  float activation_scale = 1;  ///< The function is of the input times this, and is divided by it.
  bool gated = false;
  bool query_bias = true, key_bias = true, value_bias = true, projection_bias = true, mlp_bias = true;
  bool patch_bias = true;
  bool final_norm = true;
  bool class_token = true;
  std::optional<PatchRope> rope;

  /// How learned positions are fitted to another grid of patches, which gives the axes.
  Resize position_resize{.filter = Resize::Filter::kCubic};

  /// Instead of that, each patch takes the position of the cell in which its top left corner lies.
  bool buckets_positions = false;
};

/// The block `layer.N`, which normalizes before its attention and before its MLP.
Value transformer_block(Network& network, const VitSettings& settings, int64_t index, Value tokens,
                        const RopeTables& rope = {}, Value mask = {});

class VisionTransformer {
 public:
  /// Adds the embeddings, the pre-norm blocks and the final norm to the network's graph, but no outputs.
  VisionTransformer(Network& network, VitSettings settings);

  /// The last tokens, [1, tokens, channels], and which of them are patches.
  Value tokens() const { return tokens_; }
  const PatchGrid& grid() const { return grid_; }

  /// The tokens after a block, with or without the final norm.
  Value tokens_after(int64_t block, bool normed);
  Value patches_of(Value tokens) const;

  /// The last tokens, pooled to [1, channels].
  Value class_token() const;
  Value mean_patch() const { return pool_patches(Reduce::Function::kMean); }
  Value max_patch() const { return pool_patches(Reduce::Function::kMax); }

  /// Adds `last_hidden_state` and, if given, `pooler_output`.
  void output_features(Value pooled);

  /// Adds the normed patches of these blocks as `layer_N`.
  void output_layers(const std::vector<int>& layers);

 private:
  Value embed_patches();
  Value assemble_tokens(Value patches);
  Value resample_positions(Value positions) const;
  Value bucket_positions(Value positions, int64_t side) const;
  Value final_norm(Value tokens);
  Value pool_patches(Reduce::Function function) const;

  Network& network_;
  VitSettings settings_;
  PatchGrid grid_;
  std::vector<Value> block_outputs_;
  Value tokens_;
};

}  // namespace hexport
