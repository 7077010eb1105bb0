#include "models/import/decoder/import_decoder.h"

#include "models/fetch/shared_files.h"
#include "models/import/checkpoint/architectures.h"
#include "models/import/checkpoint/image_processor.h"
#include "models/import/checkpoint/unread_weights.h"
#include "models/import/decoder/decoder_files.h"
#include "support/common/text.h"

namespace hexport {
namespace {

/// Takes a Llama-family checkpoint's weights, and holds each to the shape that the configuration implies.
class DecoderWeights {
 public:
  DecoderWeights(const Settings& config, std::map<std::string, Tensor> weights, DecoderModel& model)
      : config_(config), weights_(std::move(weights)), model_(model) {}

  void read(Reporter& reporter) {
    constexpr int64_t kMaxBlocks = 1024;
    read_tables();
    for (int64_t index = 0; index < config_.count("num_hidden_layers", kMaxBlocks); ++index)
      model_.blocks.push_back(block(fmt::format("model.layers.{}.", index)));
    model_.final_gain = take("model.norm.weight", {width_});
    std::set<std::string> unread;
    for (const auto& [name, weight] : weights_) unread.insert(name);
    refuse_unread_weights(model_.name, unread, reporter);
  }

 private:
  int64_t size(const std::string& key) const { return config_.count(key, INT32_MAX); }

  /// Where the configuration ties the two, Transformers lets either stand for both, but keeps them apart if they
  /// differ.
  void read_tables() {
    const std::string embedding = "model.embed_tokens.weight", head = "lm_head.weight";
    const Shape shape{size("vocab_size"), width_};
    const bool tied = config_.get("tie_word_embeddings", false);
    model_.embedding = take(tied && !weights_.contains(embedding) && weights_.contains(head) ? head : embedding, shape);
    if (tied && weights_.contains(head) && are_identical(weights_.at(head), model_.embedding)) weights_.erase(head);
    model_.head = tied ? take_if_there(head, shape) : take(head, shape);
  }

  DecoderBlock block(const std::string& prefix) {
    const int64_t heads = size("num_attention_heads"), shared = config_.count("num_key_value_heads", heads, heads);
    if (heads % shared != 0) fail("{}: {} heads cannot share {} keys evenly", config_.source(), heads, shared);
    const int64_t depth = model_.rope.head_size, hidden = size("intermediate_size");
    const std::string attention = prefix + "self_attn.", mlp = prefix + "mlp.";
    const auto family = config_.get<std::string>("model_type", "llama");
    const bool output_bias = family != "qwen2" && config_.get("attention_bias", false);
    const bool input_bias = family == "qwen2" || output_bias,
               mlp_bias = family == "llama" && config_.get("mlp_bias", false);
    const auto head_gain = [&](const char* name) {
      return family == "qwen3" ? take(attention + name, {depth}) : Tensor();
    };
    return {.attention_gain = take(prefix + "input_layernorm.weight", {width_}),
            .mlp_gain = take(prefix + "post_attention_layernorm.weight", {width_}),
            .query_gain = head_gain("q_norm.weight"),
            .key_gain = head_gain("k_norm.weight"),
            .query = projection(attention + "q_proj", heads * depth, width_, input_bias),
            .key = projection(attention + "k_proj", shared * depth, width_, input_bias),
            .value = projection(attention + "v_proj", shared * depth, width_, input_bias),
            .output = projection(attention + "o_proj", width_, heads * depth, output_bias),
            .gate = projection(mlp + "gate_proj", hidden, width_, mlp_bias),
            .up = projection(mlp + "up_proj", hidden, width_, mlp_bias),
            .down = projection(mlp + "down_proj", width_, hidden, mlp_bias)};
  }

  /// A bias that is missing is zero, as in Transformers. ONNX exporters drop such.
  Projection projection(const std::string& layer, int64_t outputs, int64_t inputs, bool has_bias) {
    return {take(layer + ".weight", {outputs, inputs}),
            has_bias ? take_if_there(layer + ".bias", {outputs}) : Tensor()};
  }

  Tensor take_if_there(const std::string& name, const Shape& shape) {
    return weights_.contains(name) ? take(name, shape) : Tensor();
  }

  Tensor take(const std::string& name, const Shape& shape) {
    if (!weights_.contains(name)) fail("{} lacks the weight '{}', which its config.json calls for", model_.name, name);
    Tensor weight = std::move(weights_.extract(name).mapped());
    if (!is_float(weight.dtype()) || weight.shape() != shape) {
      fail("the weight '{}' of {} is {}, but its config.json calls for floats {}", name, model_.name,
           to_string(weight.type()), to_string(shape));
    }
    model_.float_bytes += weight.count() * sizeof(float);
    return weight;
  }

  const Settings& config_;
  std::map<std::string, Tensor> weights_;  // Those not yet taken.
  DecoderModel& model_;
  int64_t width_ = size("hidden_size");
};

template <class Names>
bool has_type_among(const Settings& config, const Names& types, const std::string& fallback = "") {
  return std::ranges::count(types, config.get<std::string>("model_type", fallback)) > 0;
}

DecoderModel import_vision_language_decoder(Checkpoint& checkpoint) {
  constexpr Token kUsualImageToken = 128257;
  constexpr std::string_view kDecoder = "model.text_model.";
  const Settings config = decoder_config(checkpoint);
  if (!has_type_among(config, kDecoderArchitectures, "llama"))
    fail("{}: hexport has no decoder of the type '{}'", config.source(), config.get<std::string>("model_type"));
  DecoderModel decoder = describe_decoder(checkpoint);
  decoder.vision = {read_tiling(checkpoint), checkpoint.config().get("image_token_id", kUsualImageToken)};
  std::map<std::string, Tensor> weights;
  for (auto& [name, weight] : checkpoint.read_weights()) {
    if (name.starts_with("model.vision_model.") || name.starts_with("model.connector.")) continue;  // The encoder's.
    weights[name.starts_with(kDecoder) ? "model." + name.substr(kDecoder.size()) : name] = std::move(weight);
  }
  Json settings = config.json();  // The head is the whole model's, whatever the section says.
  settings["tie_word_embeddings"] = true;
  take_decoder_weights({settings, config.source()}, std::move(weights), decoder, checkpoint.reporter());
  return decoder;
}

}  // namespace

void take_decoder_weights(const Settings& config, std::map<std::string, Tensor> weights, DecoderModel& model,
                          Reporter& reporter) {
  DecoderWeights(config, std::move(weights), model).read(reporter);
}

std::optional<DecoderModel> import_decoder(const std::string& model, Reporter& reporter) {
  if (is_file(model) || lower_case(model).ends_with(".onnx")) return std::nullopt;
  Checkpoint checkpoint(model, reporter);
  if (has_type_among(checkpoint.config(), kVisionLanguageArchitectures))
    return import_vision_language_decoder(checkpoint);
  if (!has_type_among(checkpoint.config(), kDecoderArchitectures)) {
    check_architecture_is_known(checkpoint);  // Or its --context would be blamed, as if it were no language model.
    return std::nullopt;
  }
  DecoderModel decoder = describe_decoder(checkpoint);
  take_decoder_weights(checkpoint.config(), checkpoint.read_weights(), decoder, reporter);
  return decoder;
}

}  // namespace hexport
