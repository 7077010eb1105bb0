#include "compiler/decoder/adapter_room.h"

#include "compiler/ir/build.h"
#include "compiler/ir/layer.h"
#include "compiler/ir/rewrite.h"
#include "core/ops/gather.h"
#include "core/ops/product.h"
#include "support/common/failure.h"
#include "support/common/text.h"

namespace hexport {

std::vector<AdapterSite> sites_of(const Graph& block) {
  std::vector<AdapterSite> sites;
  for (NodeId id = 0; id < block.size(); ++id) {
    if (!is_plain_linear(block, id)) continue;
    const Shape& shape = block[block[id].inputs[1]].type.shape;
    sites.push_back({block[id].name, block[id].name, shape[1], shape[0]});
  }
  return sites;
}

void follow_bases(Graph& transformed, std::vector<AdapterSite>& sites) {
  for (NodeId id = 0; id < transformed.size(); ++id) {
    const Value layer = transformed.value(id);
    if (!layer.is<Linear>() || layer.rank() < 3) continue;  // Arithmetic on weights has no tokens.
    std::vector<Value> steps = {layer.input(1)};
    while (!steps.back().is_constant()) steps.push_back(steps.back().input(steps.back().is<MatMul>() ? 1 : 0));
    auto site = std::ranges::find(sites, layer.node().name, &AdapterSite::name);
    if (site == sites.end()) {  // It has no room, or has been split off the layer whose weights it reads.
      const auto whole = std::ranges::find(sites, steps.back().node().name, &AdapterSite::name);
      if (whole == sites.end()) continue;
      site = sites.insert(sites.end(), AdapterSite(*whole));
      site->name = layer.node().name;
    }
    for (const Value step : steps) {
      if (const auto pick = step.as<Gather>())
        (pick->axis == 0 ? site->written : site->read).channels = step.input(1).tensor();
      if (step.is<Binary>()) site->read.gain = step.input(1).tensor();
      if (step.is<Linear>()) site->read.rotation = step.input(1).tensor();
      if (step.is<MatMul>()) site->written.rotation = step.input(0).tensor();
    }
  }
}

void RoomWanted::check(const Graph& block) const {
  const std::vector<std::string> known = AdapterRoom{rank, sites_of(block)}.modules();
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
