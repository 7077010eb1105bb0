#pragma once

#include <functional>

#include "compiler/ir/graph.h"
#include "runtime/generation/lora/room.h"

namespace hexport {

/// A site for each layer of a float block, as the source has it.
std::vector<AdapterSite> sites_of(const Graph& block);

/// Reads from the arithmetic that a transform has left on the weights what an adapter's must go through too.
void follow_bases(Graph& transformed, std::vector<AdapterSite>& sites);

/// The room that a user asks for.
struct RoomWanted {
  int64_t rank = 0;                  ///< 0 for none.
  std::vector<std::string> modules;  ///< With none, all.

  /// Throws a UsageError unless each module is one of the block's.
  void check(const Graph& block) const;

  /// Those of the sites that are to have room.
  std::vector<AdapterSite> choose(std::vector<AdapterSite> sites) const;

  friend bool operator==(const RoomWanted&, const RoomWanted&) = default;
};

/// What runtime/generation/lora/room.h adds beside a layer: narrow = x a, scaled = narrow alpha, update = scaled b, and
/// their sum.
struct Detour {
  Value layer, a, b, alpha, narrow, scaled, update, sum;
};

/// A block, in float or quantized, with a detour at each site. a, b and alpha are states. `finish` sees each detour as
/// it is made, and the number of its site.
Graph with_room(const Graph& block, Span<const AdapterSite> sites, int64_t rank,
                const std::function<void(size_t site, const Detour&)>& finish = {});

}  // namespace hexport
