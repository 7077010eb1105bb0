#include "compiler/decoder/adapter_room.h"

#include "compiler/ir/build.h"
#include "compiler/ir/rewrite.h"
#include "core/ops/product.h"
#include "support/common/failure.h"
#include "support/common/text.h"

namespace hexport {

void RoomWanted::check() const {
  std::vector<std::string> known;
  for (const auto& [layer, member] : kProjections) known.push_back(module_of(std::string(layer)));
  for (const std::string& module : modules) {
    if (std::ranges::count(known, module) == 0)
      throw UsageError(fmt::format("--lora-modules takes some of {}: not '{}'", join(known), module));
  }
}

std::vector<AdapterSite> RoomWanted::choose(std::vector<AdapterSite> sites) const {
  std::erase_if(sites, [&](const AdapterSite& site) {
    return rank == 0 || (!modules.empty() && std::ranges::count(modules, module_of(site.layer)) == 0);
  });
  return sites;
}

Graph with_room(const Graph& block, Span<const AdapterSite> sites, int64_t rank,
                const std::function<void(size_t site, const Detour&)>& finish) {
  Value alpha;
  return translate(block, [&](Graph& into, NodeId id, const std::vector<Value>& inputs) {
    const Value layer = into.add_copy(block[id], inputs);
    const auto site = std::ranges::find(sites, block[id].name, &AdapterSite::name);
    if (!layer.is<Linear>() || site == sites.end()) return layer;

    const Shape batch = Shape::filled(layer.rank() - 2, 1);
    if (!alpha) alpha = into.add_state(std::string(kAdapterAlpha), {DType::kF32, {1}});
    Detour detour{layer, into.add_state(site->a_name(), {DType::kF32, batch + Shape{inputs[0].shape()[-1], rank}}),
                  into.add_state(site->b_name(), {DType::kF32, batch + Shape{rank, layer.shape()[-1]}}), alpha};
    into.set_scope(site->name + ".lora");
    detour.narrow = add_op(MatMul{}, {inputs[0], detour.a});
    detour.scaled = detour.narrow * alpha;
    detour.update = add_op(MatMul{}, {detour.scaled, detour.b});
    detour.sum = layer + detour.update;
    if (finish) finish(site - sites.begin(), detour);
    return detour.sum;
  });
}

}  // namespace hexport
