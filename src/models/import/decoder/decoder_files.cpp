#include "models/import/decoder/import_decoder.h"

namespace hexport {
namespace {

float positive(const Settings& settings, const std::string& key, float value) {
  if (!(value > 0) || !std::isfinite(value)) fail("{}: {} must be above 0", settings.source(), key);
  return value;
}

/// Transformers 5 has all of it in `rope_parameters`. Before, the base stood apart from `rope_scaling`.
RopeSettings read_rope(const Settings& config) {
  const int64_t width = config.count("hidden_size", INT32_MAX), heads = config.count("num_attention_heads", width);
  const std::string key = config.has("rope_scaling") ? "rope_scaling" : "rope_parameters";
  const Settings given = config.has(key) ? config.section(key) : Settings(Json::object(), config.source());
  const auto number = [&](const std::string& name, float fallback) {
    return positive(given, name, given.get<float>(name, config.get<float>(name, fallback)));
  };
  RopeSettings rope{config.count("head_dim", kMaxHeadSize, width / heads), number("rope_theta", 10000)};
  if (rope.head_size % 2 != 0 || rope.head_size > kMaxHeadSize || number("partial_rotary_factor", 1) != 1)
    fail("{}: RoPE must turn all of a head's channels, an even number up to {}", config.source(), kMaxHeadSize);

  const auto type = given.get<std::string>("rope_type", given.get<std::string>("type", "default"));
  if (type == "default") return rope;
  if (type != kRopeScaling) fail("{}: hexport knows RoPE scaled as 'llama3', but not as '{}'", config.source(), type);
  rope.factor = number("factor", 1);
  rope.low_turns = number("low_freq_factor", rope.low_turns);
  rope.high_turns = number("high_freq_factor", rope.high_turns);
  rope.original_context = given.count("original_max_position_embeddings", INT32_MAX);
  positive(given, "high_freq_factor less low_freq_factor", rope.high_turns - rope.low_turns);
  return rope;
}

}  // namespace

Settings decoder_config(const Checkpoint& checkpoint) {
  const Settings& config = checkpoint.config();
  return config.has("text_config") ? config.section("text_config") : config;
}

Model describe_decoder(Checkpoint& checkpoint) {
  const Settings config = decoder_config(checkpoint);
  if (const auto activation = config.get<std::string>("hidden_act", "silu"); activation != "silu")
    fail("{}: a decoder's hidden_act must be silu, not '{}'", config.source(), activation);
  if (config.get<bool>("use_sliding_window", false))
    fail("{}: hexport has no attention over a sliding window (use_sliding_window)", config.source());
  Model model{{checkpoint.name(), checkpoint.revision(), checkpoint.config().get<std::string>("model_type")},
              Task::kGenerate};
  model.rope = read_rope(config);
  model.trained_context = config.count("max_position_embeddings", INT32_MAX, 0);
  model.language = read_language(checkpoint, config);
  return model;
}

}  // namespace hexport
