#include "models/import/decoder/family.h"

#include "support/common/text.h"

namespace hexport {
namespace {

constexpr std::pair<std::string_view, const DecoderFamily*> kFamilies[] = {
    {"llama", &kLlama},     {"qwen2", &kQwen2}, {"qwen3", &kQwen3},     {"gemma3_text", &kGemma3},
    {"mistral", &kMistral}, {"phi3", &kPhi3},   {"smollm3", &kSmolLm3}, {"granite", &kGranite}};

}  // namespace

const DecoderFamily* find_decoder_family(const std::string& type) {
  const auto* const found = std::ranges::find(kFamilies, type, [](const auto& family) { return family.first; });
  return found != std::end(kFamilies) ? found->second : nullptr;
}

std::string known_decoder_families() {
  std::vector<std::string> names;
  for (const auto& [name, family] : kFamilies) names.emplace_back(name);
  return join(names);
}

Json with_defaults(const Settings& config, const Json& defaults) {
  Json whole = defaults;
  whole.update(config.json());
  return whole;
}

Json with_defaults(const Settings& config, const Json& defaults, const std::function<bool(int64_t)>& slides) {
  Json whole = with_defaults(config, defaults);
  if (config.has("layer_types")) return whole;
  const Settings settings(whole, config.source());
  for (int64_t block = 0; block < settings.count("num_hidden_layers", kMaxDecoderBlocks); ++block)
    whole["layer_types"].push_back(settings.has("sliding_window") && slides(block) ? kSlidingLayer : kFullLayer);
  return whole;
}

}  // namespace hexport
