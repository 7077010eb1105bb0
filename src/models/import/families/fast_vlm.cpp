// FastViTHD, as timm builds it for inference: each group of parallel convolutions is one.

#include "core/ops/reduce.h"
#include "models/import/checkpoint/image_processor.h"
#include "models/import/checkpoint/layers.h"
#include "models/import/families/architectures.h"

namespace hexport {
namespace {

Value gelu(Value x) { return unary(Unary::Function::kGelu, x); }

Value merged_convolution(Network& network, Value x, const std::string& layer, int64_t stride = 1) {
  return network.convolve_padded(x, layer + ".reparam_conv", stride);
}

Value add_branch(Network& network, Value x, Value branch, const std::string& scale) {
  network.graph().set_scope(scale);
  return x + branch * reshape(network.weight(scale + ".gamma"), {-1});
}

Value convolving_mlp(Network& network, Value x, const std::string& mlp) {
  x = network.batch_norm(network.convolve_padded(x, mlp + ".conv.conv"), mlp + ".conv.bn");
  return network.convolve_padded(gelu(network.convolve_padded(x, mlp + ".fc1")), mlp + ".fc2");
}

Value mixing_block(Network& network, Value x, const std::string& block) {
  x = merged_convolution(network, x, block + ".token_mixer");
  return add_branch(network, x, convolving_mlp(network, x, block + ".mlp"), block + ".layer_scale");
}

Value attending_block(Network& network, Value x, const std::string& block) {
  constexpr int64_t kHeadSize = 32;
  const Value tokens = network.layer_norm(as_tokens(x), block + ".norm", 1e-5f);
  const auto project = [&](const char* part) { return network.linear(tokens, block + ".token_mixer." + part, false); };
  const std::array parts = {project("q_proj"), project("k_proj"), project("v_proj")};
  network.graph().set_scope(block + ".token_mixer");
  const Value mixed = attention(x.shape()[3] / kHeadSize, parts[0], parts[1], parts[2]);
  x = add_branch(network, x, reshape(network.linear(mixed, block + ".token_mixer.proj"), x.shape()),
                 block + ".layer_scale_1");
  return add_branch(network, x, convolving_mlp(network, x, block + ".mlp"), block + ".layer_scale_2");
}

Value fastvit_stage(Network& network, Value x, int number) {
  const std::string stage = fmt::format("stages.{}", number);
  if (number > 0) {
    x = gelu(merged_convolution(network, x, stage + ".downsample.proj.0", 2));
    x = gelu(merged_convolution(network, x, stage + ".downsample.proj.1"));
  }
  if (network.has(stage + ".pos_emb.reparam_conv.weight")) x = merged_convolution(network, x, stage + ".pos_emb");
  for (int index = 0; network.has(fmt::format("{}.blocks.{}.mlp.fc1.weight", stage, index)); ++index) {
    const std::string block = fmt::format("{}.blocks.{}", stage, index);
    x = network.has(block + ".norm.weight") ? attending_block(network, x, block) : mixing_block(network, x, block);
  }
  return x;
}

Value squeeze_and_excite(Network& network, Value x, const std::string& layer) {
  network.graph().set_scope(layer);
  const Value mean = reshape(add_op(Reduce{Reduce::Function::kMean, 1, 2}, {x}), {1, 1, 1, -1});
  const Value hidden = relu(network.convolve_padded(mean, layer + ".fc1"));
  return x * unary(Unary::Function::kSigmoid, network.convolve_padded(hidden, layer + ".fc2"));
}

}  // namespace

Component import_fast_vlm(Checkpoint& checkpoint, const ImportOptions& options) {
  if (options.size || !options.layers.empty())
    throw UsageError(
        fmt::format("--size and --layers are not for {}, whose encoder feeds a decoder", checkpoint.name()));
  const Settings& config = checkpoint.config();
  if (config.section("vision_config").get<std::string>("architecture", "fastvit_mci3") != "fastvit_mci3")
    fail("{}: hexport knows FastVLM only with the encoder fastvit_mci3", config.source());
  const Network::Renames renames = {
      {"language_model.", "decoder."}, {"lm_head.", "decoder.head."},           {"timm_model.", ""}, {"model.", ""},
      {"vision_tower.", ""},           {"multi_modal_projector.", "projector."}};
  Network network(checkpoint, renames, read_preprocessing(checkpoint, ImageProcessor::kClip, options), std::nullopt);
  network.drop("decoder.");  // `import_decoder` answers for those.
  network.drop("head.");
  network.unfuse(".qkv.", {".q_proj.", ".k_proj.", ".v_proj."});

  Value x = network.pixels();
  for (int layer = 0; layer < 3; ++layer)
    x = gelu(merged_convolution(network, x, fmt::format("stem.{}", layer), layer < 2 ? 2 : 1));
  const int stages =
      network.count_layers([](int stage) { return fmt::format("stages.{}.blocks.0.mlp.fc1.weight", stage); });
  for (int stage = 0; stage < stages; ++stage) x = fastvit_stage(network, x, stage);
  x = gelu(squeeze_and_excite(network, merged_convolution(network, x, "final_conv"), "final_conv.se"));

  const bool biased = config.get("multimodal_projector_bias", true);
  x = unary(network.activation("projector_hidden_act", "gelu"),
            network.linear(as_tokens(x), "projector.linear_1", biased));
  network.graph().add_output("image_features", network.linear(x, "projector.linear_2", biased));
  return network.finish();
}

}  // namespace hexport
