#include "compiler/ir/work.h"
#include "compiler/targets/htp/legalize.h"
#include "compiler/targets/htp/placement.h"

namespace hexport::htp {
namespace {

/// Host and NPU take turns, of which the even ones are the host's. Light work can be done in any.
class Turns {
 public:
  Turns(const Graph& graph, const std::vector<Place>& places)
      : graph_(graph), places_(places), earliest_(graph.size()) {
    for (NodeId id = 0; id < graph.size(); ++id) {
      earliest_[id] = first_for(id, earliest_);
      if (places[id] == Place::kNpu && !is_light(id)) last_ = std::max(last_, earliest_[id] + 1);
    }
    latest_.assign(graph.size(), last_);
    for (NodeId id = graph.size() - 1; id >= 0; --id) {
      if (!suits(id, latest_[id])) --latest_[id];
      if (places[id] != Place::kNpu && earliest_[id] == 0) latest_[id] = 0;
      for (const NodeId input : graph[id].inputs) {
        if (input != kNoNode) latest_[input] = std::min(latest_[input], latest_[id]);
      }
    }
  }

  bool is_light(NodeId id) const { return !is_heavy(graph_, graph_[id]); }
  bool has_npu_work() const { return last_ > 0; }
  bool is_at_an_end(NodeId id) const { return earliest_[id] == 0 || latest_[id] == last_; }
  int latest(NodeId id) const { return latest_[id]; }

  /// Given the turns of the nodes before it.
  int first_for(NodeId id, const std::vector<int>& turns) const {
    int turn = 0;
    for (const NodeId input : graph_[id].inputs) turn = std::max(turn, input == kNoNode ? 0 : turns[input]);
    return suits(id, turn) ? turn : turn + 1;
  }

 private:
  bool suits(NodeId id, int turn) const {
    return places_[id] != Place::kNpu ? turn % 2 == 0 : turn % 2 == 1 || is_light(id);
  }

  const Graph& graph_;
  const std::vector<Place>& places_;
  std::vector<int> earliest_, latest_;
  int last_ = 0;
};

}  // namespace

void share_with_host(Graph& graph) {
  const std::vector<Place> places = place_nodes(graph);
  if (std::ranges::count(places, Place::kFallback) == 0) return;
  const Turns turns(graph, places);
  std::vector<int> taken(graph.size());
  for (NodeId id = 0; id < graph.size() && turns.has_npu_work(); ++id) {
    int& turn = taken[id] = turns.first_for(id, taken);
    if (places[id] == Place::kNpu && turn % 2 == 0 && turn < turns.latest(id)) ++turn;
    if (places[id] == Place::kNpu && turn % 2 == 0) graph[id].on_host = true;
    if (places[id] == Place::kFallback && turns.is_light(id) && turns.is_at_an_end(id)) graph[id].on_host = true;
  }
}

}  // namespace hexport::htp
