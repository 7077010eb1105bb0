#pragma once

#include <map>

#include "compiler/decoder/adapter_room.h"
#include "compiler/quant/statistics.h"

namespace hexport {

/// Widens the ranges that a block's values were seen in, so that they hold for its adapters too.
void leave_headroom(const Graph& block, Statistics& statistics);

/// Gives a quantized block room for adapters, with encodings that suit any that the block's own ranges hold.
class NpuRoom {
 public:
  /// The block is borrowed.
  NpuRoom(const Graph& block, std::vector<AdapterSite> sites);

  /// For the simulator, which must run the block on typical inputs first.
  void observe(NodeId id, const Tensor& value);

  /// Returns the block with its detours, and adds their sites, with their limits.
  Graph finish(AdapterRoom& room) &&;

 private:
  const Graph& block_;
  std::vector<AdapterSite> sites_;
  std::vector<NodeId> site_inputs_;
  std::map<NodeId, float> longest_rows_;
};

}  // namespace hexport
