#include "models/import/checkpoint/image_processor.h"
#include "models/import/checkpoint/vision_transformer.h"
#include "models/import/families/architectures.h"

namespace hexport {
namespace {

/// The pixel shuffle: each square of `factor` by `factor` patches becomes one token, with their channels side by side.
Value merge_patches(Value patches, const PatchGrid& grid, int64_t factor, const Settings& config) {
  if (grid.rows % factor != 0) {
    fail("{}: a scale_factor of {} does not divide a tile's {} rows of patches", config.source(), factor, grid.rows);
  }
  const int64_t side = grid.rows / factor;
  const Value squares = transpose(reshape(patches, {side, factor, side, -1}), {0, 2, 1, 3});
  return reshape(squares, {1, side * side, -1});
}

}  // namespace

Component import_idefics3(Checkpoint& checkpoint, const ImportOptions& options) {
  if (options.size || !options.layers.empty()) {
    throw UsageError(fmt::format("--size and --layers are not for {}, whose encoder takes tiles and feeds a decoder",
                                 checkpoint.name()));
  }
  const Network::Renames renames = {{"text_model.", "decoder."},
                                    {"lm_head.", "decoder.head."},
                                    {"vision_model.", ""},
                                    {"model.", ""},
                                    {"encoder.layers.", "layer."},
                                    {"patch_embedding", "patch_embeddings"},
                                    {"position_embedding.weight", "position_embeddings"},
                                    {"self_attn", "attention"},
                                    {"out_proj", "o_proj"},
                                    {"fc1", "up_proj"},
                                    {"fc2", "down_proj"},
                                    {"layer_norm", "norm"},
                                    {"post_layernorm", "norm"},
                                    {"modality_projection.", ""}};
  Network network(checkpoint, renames, read_tile_preprocessing(checkpoint), std::nullopt);
  network.drop("decoder.");  // `import_decoder` answers for those.
  const Settings& config = checkpoint.config();
  const Settings vision = config.section("vision_config");
  const VisionTransformer encoder(network, {.blocks = vision.count("num_hidden_layers", kMaxBlocks, 12),
                                            .heads = vision.count("num_attention_heads", kMaxHeads, 16),
                                            .epsilon = vision.get("layer_norm_eps", 1e-6f),
                                            .activation = activation_in(vision, "hidden_act", "gelu_pytorch_tanh"),
                                            .class_token = false,
                                            .buckets_positions = true});
  network.graph().set_scope("connector.shuffle");
  const Value merged =
      merge_patches(encoder.tokens(), encoder.grid(), config.count("scale_factor", kMaxInputSide, 2), config);
  network.graph().add_output("image_features", network.linear(merged, "connector.proj", false));
  return network.finish();
}

}  // namespace hexport
