#pragma once

#include "runtime/qnn/library.h"
#include "runtime/qnn/usage.h"

namespace hexport::qnn {

Owned create_profile(const Library& library, uint32_t level);

/// A profile's whole tree of events, parents first. Their labels belong to the profile.
std::vector<abi::ProfileEvent> read_profile(const Library& library, abi::Handle profile);

/// The cycles of each of the graph's nodes, from a detailed profile of a run.
std::vector<LayerCost> read_node_costs(const Library& library, abi::Handle profile);

}  // namespace hexport::qnn
