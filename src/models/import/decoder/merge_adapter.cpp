#include "models/import/decoder/merge_adapter.h"

#include <cmath>

#include "support/common/failure.h"

namespace hexport {

void merge_adapter(const Path& folder, float scale, DecoderModel& model, Reporter& reporter) {
  if (!std::isfinite(scale)) fail("an adapter's scale cannot be {}", scale);
  std::map<std::string, Projection*> layers;
  for (size_t index = 0; index < model.blocks.size(); ++index) {
    for (const auto& [name, member] : kProjections)
      layers[fmt::format("layers.{}.{}", index, name)] = &(model.blocks[index].*member);
  }
  Adapter adapter = read_adapter(folder);
  for (auto& [layer, update] : adapter.updates) {
    if (!layers.contains(layer)) fail("{} is for another model: this one has no {}", adapter.name, layer);
    Projection& projection = *layers[layer];
    check_update_shape(adapter, layer, projection.weights.shape()[1], projection.weights.shape()[0]);
    for (float& x : update.b.writable()) x *= scale;
    projection.update = update;
  }
  check_base_model(adapter, model.name, reporter);
  model.merged_adapter = weakly_canonical(absolute(folder)).filename().string();
}

}  // namespace hexport
