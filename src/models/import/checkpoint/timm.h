#pragma once

// timm's configuration names an architecture, and lists under `model_args` how the model departs from it.

#include <vector>

#include "support/json/json.h"

namespace hexport {

/// The `model_args`. One that is not `understood`, and matters outside training, is refused: it could change what the
/// model computes without changing its weights.
Settings read_timm_arguments(const Settings& config, const std::vector<std::string_view>& understood);

/// "avg", "token"...
std::string timm_pooling(const Settings& config, const Settings& arguments);

[[noreturn]] void refuse_timm_setting(const Settings& config, std::string_view key, const Json& value);

}  // namespace hexport
