#pragma once

#include "engine/bundle_file.h"
#include "graph/graph.h"

namespace hexport {

// Both verify what they read, node by node, and keep the nodes' numbers. Constants stay in the bundle's memory.

/// The graph that was compiled for the NPU, with its encodings. Fails for an entry that has none.
Graph read_quantized_graph(const BundleFile& file, uint32_t entry);

/// What the host runs.
Graph read_program(const BundleFile& file, uint32_t entry);

}  // namespace hexport
