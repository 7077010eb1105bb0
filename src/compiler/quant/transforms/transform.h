#pragma once

// Rewrites that change nothing in float, and make a graph easier to quantize.

#include <map>

#include "compiler/quant/statistics.h"

namespace hexport {

/// Where a transform applies, and with what numbers.
using SiteNumbers = std::vector<float>;
using Sites = std::map<NodeId, SiteNumbers>;

struct Transform {
  std::string_view name;

  /// Empty if there is nothing to do. The statistics include outliers.
  Sites (*plan)(const Graph&, const Statistics&);

  /// Whether `plan` could have given this site, on some data. `apply` takes no others.
  bool (*fits)(const Graph&, NodeId, const SiteNumbers&);

  /// Needs no data, so `verify` can do to the source model just what the compiler did. It writes new
  /// weights as arithmetic on the old ones.
  Graph (*apply)(const Graph&, const Sites&);

  /// Whether the result has more to compute.
  bool adds_work = false;
};

/// The `fits` of a transform whose plan goes by the graph alone.
template <auto kPlan>
bool is_planned(const Graph& graph, NodeId id, const SiteNumbers& numbers) {
  const Sites planned = kPlan(graph, {});
  return planned.contains(id) && planned.at(id) == numbers;
}

/// Moves an MLP's few neurons with huge activations into a branch of their own, which gets its own ranges.
extern const Transform kSplitNeurons;
inline constexpr std::string_view kOutlierSuffix = ".outliers";  ///< Of the names in that branch.

/// Moves each norm's gain and bias into the Linears that read it.
extern const Transform kFoldNorms;

/// Turns the residual stream by a Hadamard matrix, which spreads an outlier over all channels.
extern const Transform kRotateStream;

/// Scales down the tokens that are huge in every sample, as registers are. A norm ignores a token's scale.
extern const Transform kScaleTokens;

/// Subtracts the mean key, which moves all of a query's scores alike and so narrows their range for nothing.
extern const Transform kCentreKeys;

/// Subtracts the mean value, which the layer after the attention adds back. Values are symmetric on the NPU.
extern const Transform kCentreValues;

/// Turns each head's values and, where there is no RoPE, its queries and keys.
extern const Transform kRotateHeads;

/// Gives all channels of the keys one range, at the cost of the queries, which have more bits to spare.
extern const Transform kEvenOutKeys;

/// The same for a decoder's cache, whose keys have been through RoPE: it centres those, gives all their channels one
/// range, and brings the heads' values closer to one. Its plan needs moments.
extern const Transform kEvenOutCache;

/// Evens out the channels between two layers, by scaling one's rows down and the other's columns up.
extern const Transform kEqualizeChannels;

/// Gives the host the light work before the first products, such as a scaler, so that the NPU never sees raw units.
extern const Transform kPrepareOnHost;

/// A layer that reads a concatenation of unlike parts becomes a sum of layers, one for each part.
extern const Transform kSplitJoins;

/// Gives a layer its input in standard form (standardize.h), if its channels are unlike. Its plan needs moments.
extern const Transform kStandardizeInputs;

/// Gives the host the light work after the last products, and takes their results in standard form. Likewise.
extern const Transform kFinishOnHost;

/// Scales down, by powers of two, the attention scores and residual streams that would overflow fp16.
extern const Transform kFitHalf;

/// The transforms that were applied to a model, in order.
struct AppliedTransform {
  std::string name;
  Sites sites;
};
using Recipe = std::vector<AppliedTransform>;

/// Carries out the arithmetic on weights that a transform leaves.
Graph fold_weights(Graph graph, const Machine& machine);

inline Graph apply_transform(const Transform& transform, const Graph& graph, const Sites& sites,
                             const Machine& machine) {
  return fold_weights(transform.apply(graph, sites), machine);
}

/// Applies a recipe that was read from a bundle. Fails if it was not made for this graph.
Graph replay(const Recipe& recipe, Graph graph, const Machine& machine);

}  // namespace hexport
