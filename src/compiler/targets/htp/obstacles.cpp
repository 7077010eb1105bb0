#include "compiler/targets/htp/obstacles.h"

#include <set>

#include "compiler/targets/htp/legalize.h"
#include "compiler/targets/htp/lower.h"
#include "compiler/targets/htp/partition.h"
#include "compiler/targets/htp/placement.h"
#include "compiler/targets/htp/quantize.h"
#include "core/ops/call.h"

namespace hexport::htp {

std::vector<Obstacle> find_obstacles(const Graph& graph, const Precision& precision, const qnn::Chip& chip,
                                     qnn::Driver* validator) {
  std::vector<Obstacle> obstacles;
  std::set<std::string> named;  // One node of the source can be many of ours.
  const auto report = [&](Obstacle obstacle) {
    if (named.insert(obstacle.node).second) obstacles.push_back(std::move(obstacle));
  };

  const Graph legal = legalize(graph);
  const std::vector<Place> places = place_nodes(legal);
  for (NodeId id = 0; id < legal.size(); ++id) {
    const Node& node = legal[id];
    if (places[id] != Place::kFallback || node.op.is<Call>() || node.op.is<Part>()) continue;
    const auto [reason, remedy] = *why_not_on_npu(legal, id);
    report({node.name, node.op.kind().name, reason,
            std::string(remedy) + ", or add --allow-cpu-fallback to split the model round it", true});
  }
  if (validator == nullptr) return obstacles;

  for (const Graph& part : partition(quantize_blindly(legal, precision, chip), 0).npu) {
    for (Obstacle& obstacle : find_rejections(lower(part, "check"), chip, *validator)) report(std::move(obstacle));
  }
  return obstacles;
}

std::vector<Obstacle> find_rejections(const qnn::GraphSpec& spec, const qnn::Chip& chip, qnn::Driver& validator) {
  std::vector<Obstacle> obstacles;
  for (const auto& [index, reason] : validator.validate(spec, {chip.soc_model, chip.vtcm_megabytes})) {
    const qnn::NodeSpec& node = spec.nodes[index];
    obstacles.push_back({node.name.substr(0, node.name.rfind('#')), node.type,
                         "Qualcomm's validator rejects it: " + reason,
                         "try another --precision, or express it with other operators"});
  }
  return obstacles;
}

}  // namespace hexport::htp
