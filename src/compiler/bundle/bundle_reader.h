#pragma once

#include "compiler/quant/transforms/transform.h"
#include "runtime/sessions/bundle_file.h"

namespace hexport {

// Both verify what they read, node by node, and keep the nodes' numbers. Constants stay in the bundle's memory.

/// The graph that was compiled for the NPU, with its encodings. Fails for an entry that has none.
Graph read_quantized_graph(const BundleFile& file, uint32_t entry);

/// The same for a language model: its embedding, its blocks and its head.
std::vector<Graph> read_stages(const BundleFile& file);

/// What the host runs.
Graph read_program(const BundleFile& file, uint32_t entry);

/// The rewrites between the source model and either graph.
Recipe read_recipe(const BundleFile& file, uint32_t entry);
std::vector<Recipe> read_stage_recipes(const BundleFile& file);

/// The witnesses of an entry's quantized graph or, if it has none, of its program.
std::vector<GraphOutput> read_witnesses(const BundleFile& file, uint32_t entry);

}  // namespace hexport
