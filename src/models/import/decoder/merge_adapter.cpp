#include <cmath>
#include <set>

#include "compiler/ir/build.h"
#include "compiler/ir/rewrite.h"
#include "core/ops/product.h"
#include "models/import/decoder/import_decoder.h"
#include "runtime/generation/lora/adapter.h"
#include "support/common/failure.h"

namespace hexport {

void merge_adapter(const Path& folder, float scale, Model& model, Reporter& reporter) {
  if (folder.empty() || model.task != Task::kGenerate) return;
  if (!std::isfinite(scale)) fail("an adapter's scale cannot be {}", scale);
  const Adapter adapter = read_adapter(folder);
  std::set<std::string> merged;
  std::vector<Graph>& stages = model.components.back().stages;
  for (Graph& block : std::span(stages).subspan(1, stages.size() - 2)) {
    block = translate(block, [&](Graph& into, NodeId id, std::vector<Value> inputs) {
      const auto update = adapter.updates.find(block[id].name);
      if (block[id].op.is<Linear>() && update != adapter.updates.end()) {
        check_update_shape(adapter, update->first, inputs[1].shape()[1], inputs[1].shape()[0]);
        const Value a = into.add_constant(update->second.a), b = into.add_constant(update->second.b);
        inputs[1] = inputs[1] + add_op(MatMul{}, {transpose(b * scalar(b, scale), {1, 0}), a});
        merged.insert(update->first);
      }
      return into.add_copy(block[id], inputs);
    });
  }
  for (const auto& [layer, update] : adapter.updates) {
    if (!merged.contains(layer)) fail("{} is for another model: this one has no {}", adapter.name, layer);
  }
  check_base_model(adapter, model.name, reporter);
  model.merged_adapter = weakly_canonical(absolute(folder)).filename().string();
}

}  // namespace hexport
