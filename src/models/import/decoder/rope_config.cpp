#include "models/import/decoder/rope_config.h"

#include <cmath>
#include <numbers>

#include "support/common/failure.h"

namespace hexport {
namespace {

/// Transformers 5 has all of it in `rope_parameters`, by the type of block if they differ. Before, the base stood
/// apart from `rope_scaling`.
Settings parameters_for(const Settings& config, const std::string& layer_type) {
  if (config.has("rope_scaling") && layer_type == kFullLayer) return config.section("rope_scaling");
  Settings none(Json::object(), config.source());
  const Settings all = config.has("rope_parameters") ? config.section("rope_parameters") : none;
  return all.has(layer_type) ? all.section(layer_type) : layer_type == kFullLayer ? all : none;
}

std::string type_of_rope(const Settings& given) {
  return given.get<std::string>("rope_type", given.get<std::string>("type", "default"));
}

}  // namespace

float positive_in(const Settings& settings, const std::string& key, float fallback) {
  const auto value = settings.get<float>(key, fallback);
  if (!(value > 0) || !std::isfinite(value)) fail("{}: {} must be above 0", settings.source(), key);
  return value;
}

RopeConfig::RopeConfig(const Settings& config) {
  const int64_t width = config.count("hidden_size", INT32_MAX), heads = config.count("num_attention_heads", width);
  const Settings given = parameters_for(config, kFullLayer);
  const auto number = [&](const std::string& key, float fallback) {
    return positive_in(given, key, config.get<float>(key, fallback));
  };
  head_size = config.count("head_dim", kMaxHeadSize, width / heads);
  theta = number("rope_theta", theta);
  turned = static_cast<int64_t>(static_cast<float>(head_size) * std::min(number("partial_rotary_factor", 1), 1.0f));
  if (head_size % 2 != 0 || head_size > kMaxHeadSize || turned % 2 != 0 || turned == 0)
    fail("{}: RoPE must turn an even number of a head's channels, an even number up to {}", config.source(),
         kMaxHeadSize);
  read_scaling(given, config);
  read_window(config);
  if (turned == head_size) return;

  // The blocks put the pairs that turn first. Their frequencies fall over that part of the head alone.
  if (!config.has(kMayTurnInPart) || factor != 1 || local_theta > 0)
    fail("{}: in this model, RoPE must turn all of a head's channels", config.source());
  theta = static_cast<float>(std::pow(double{theta}, static_cast<double>(head_size) / static_cast<double>(turned)));
  speeds.resize(turned / 2, 1);
  speeds.resize(head_size / 2, 0);
  if (!long_speeds.empty()) long_speeds.resize(head_size / 2, 0);
}

void RopeConfig::read_scaling(const Settings& given, const Settings& config) {
  const std::string type = type_of_rope(given), original = "original_max_position_embeddings";
  if (type == "default") return;
  if (type == "linear") return speeds.assign(turned / 2, 1 / positive_in(given, "factor", 1));
  if (type != kRopeScaling && type != "yarn" && type != "longrope")
    fail("{}: hexport knows RoPE scaled as 'llama3', 'linear', 'yarn' and 'longrope', but not as '{}'", config.source(),
         type);
  original_context = (config.has(original) ? config : given).count(original, INT32_MAX);
  const auto longest = static_cast<float>(config.count("max_position_embeddings", INT32_MAX, original_context));
  const float stretch = positive_in(given, "factor", longest / static_cast<float>(original_context));
  if (type == kRopeScaling) {
    factor = stretch;
    low_turns = positive_in(given, "low_freq_factor", low_turns);
    high_turns = positive_in(given, "high_freq_factor", high_turns);
    if (high_turns <= low_turns) fail("{}: high_freq_factor less low_freq_factor must be above 0", given.source());
    return;
  }
  type == "yarn" ? read_yarn(given, stretch) : read_long_rope(given, stretch);
  gain = positive_in(given, "attention_factor", stretch > 1 ? gain : 1);
}

/// As Llama 3's, but the blend goes by the number of the pair.
void RopeConfig::read_yarn(const Settings& given, float stretch) {
  if (given.has("mscale_all_dim")) fail("{}: hexport knows YaRN only without mscale_all_dim", given.source());
  const auto pair_that_turns = [&](double times) {
    return turned * std::log(original_context / (times * 2 * std::numbers::pi)) / (2 * std::log(theta));
  };
  double low = pair_that_turns(positive_in(given, "beta_fast", 32)),
         high = pair_that_turns(positive_in(given, "beta_slow", 1));
  if (given.get("truncate", true)) low = std::floor(low), high = std::ceil(high);
  low = std::max(low, 0.0), high = std::min(high, turned - 1.0);
  for (int64_t pair = 0; pair < turned / 2; ++pair) {
    const double slowed = std::clamp((pair - low) / (high != low ? high - low : 0.001), 0.0, 1.0);
    speeds.push_back(static_cast<float>(1 - slowed + slowed / stretch));
  }
  gain = 1 + std::log(stretch) / 10;
}

void RopeConfig::read_long_rope(const Settings& given, float stretch) {
  for (const auto& [key, list] : {std::pair("short_factor", &speeds), {"long_factor", &long_speeds}}) {
    for (const float slowdown : given.get<std::vector<float>>(key)) list->push_back(1 / slowdown);
    if (std::ssize(*list) != turned / 2 ||
        !std::ranges::all_of(*list, [](float speed) { return std::isnormal(speed); }))
      fail("{}: \"{}\" must be {} numbers above 0", given.source(), key, turned / 2);
  }
  gain = std::sqrt(1 + std::log(stretch) / std::log(static_cast<float>(original_context)));
}

void RopeConfig::read_window(const Settings& config) {
  const auto types = config.get<std::vector<std::string>>("layer_types", {});
  for (const std::string& type : types) {
    if (type != kFullLayer && type != kSlidingLayer)
      fail("{}: hexport has no blocks of the type '{}'", config.source(), type);
  }
  if (std::ranges::count(types, kSlidingLayer) == 0) return;
  if (std::ssize(types) != config.count("num_hidden_layers", INT32_MAX))
    fail("{}: \"layer_types\" must have a type for each block", config.source());
  const Settings local = parameters_for(config, kSlidingLayer);
  if (type_of_rope(local) != "default")
    fail("{}: hexport knows no scaling of RoPE for sliding blocks alone", local.source());
  if (local.has("rope_theta") || config.has("rope_local_base_freq"))
    local_theta = positive_in(local, "rope_theta", config.get("rope_local_base_freq", 0.0f));
  const int64_t size = config.count("sliding_window", INT32_MAX);
  if (local_theta == 0 && size > config.count("max_position_embeddings", INT32_MAX, INT32_MAX))
    return;  // As Phi-4-mini's.
  window = size;
  for (const std::string& type : types) slides.push_back(type == kSlidingLayer);
}

}  // namespace hexport
