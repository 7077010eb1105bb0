#include "models/import/checkpoint/timm.h"

#include <algorithm>

namespace hexport {

Settings read_timm_arguments(const Settings& config, const std::vector<std::string_view>& understood) {
  constexpr std::string_view kCommon[] = {"num_classes", "in_chans", "global_pool"};
  Settings arguments =
      config.has("model_args") ? config.section("model_args") : Settings(Json::object(), config.source());
  for (const auto& [key, value] : arguments.json().items()) {
    const bool known = std::ranges::count(kCommon, key) + std::ranges::count(understood, key) > 0;
    const bool is_dropout = key.find("drop") != std::string::npos;
    if (!known && !is_dropout) refuse_timm_setting(config, key, value);
  }
  return arguments;
}

std::string timm_pooling(const Settings& config, const Settings& arguments) {
  return arguments.get("global_pool", config.get<std::string>("global_pool", "avg"));
}

void refuse_timm_setting(const Settings& config, std::string_view key, const Json& value) {
  fail("{}: hexport cannot follow timm's {}={}\n  export the model to ONNX, and compile that", config.source(), key,
       value.dump());
}

}  // namespace hexport
