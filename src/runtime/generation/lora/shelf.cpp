#include "runtime/generation/lora/shelf.h"

#include <cmath>

#include "support/common/failure.h"
#include "support/common/text.h"

namespace hexport {

void AdapterShelf::attach(const std::string& name, Loader load, AdapterLoading loading) {
  auto loaded = loading == AdapterLoading::kEager ? std::make_shared<const FittedAdapter>(load()) : nullptr;
  items_[name] = {std::move(load), std::move(loaded)};
}

std::shared_ptr<const FittedAdapter> AdapterShelf::take(const std::string& name, float scale) {
  if (!has(name)) {
    std::vector<std::string> names;
    for (const auto& [known, item] : items_) names.push_back(known);
    throw UsageError(
        fmt::format("no adapter named '{}' is attached{}", name, names.empty() ? "" : "\n  there are: " + join(names)));
  }
  if (!(scale >= 0 && scale <= kMostAdapterScale))
    throw UsageError(fmt::format("an adapter's scale is from 0 to {}, not {}", kMostAdapterScale, scale));
  auto& [load, loaded] = items_[name];
  if (!loaded) loaded = std::make_shared<const FittedAdapter>(load());
  if (scale > loaded->most_scale) {
    fail(
        "at a scale of {}, '{}' is outside the compiled ranges\n  they hold it up to {}; or merge it when compiling, "
        "with --lora",
        scale, name, std::floor(100 * loaded->most_scale) / 100);
  }
  return loaded;
}

}  // namespace hexport
