// What is found out about a network, and chosen for it, before it is quantized.
#pragma once

#include "compiler/ir/graph.h"
#include "compiler/model/model.h"
#include "compiler/pipeline/tuning/estimator.h"
#include "compiler/pipeline/tuning/referee.h"
#include "compiler/quant/dataset.h"
#include "compiler/quant/range.h"
#include "compiler/quant/transforms/transform.h"

namespace hexport {

/// Tries each variation in turn on the model's digest, and keeps those that lower Qualcomm's estimate.
htp::Formulation choose_formulation(Estimator& estimator, const htp::Mix& mix, Reporter& reporter);

struct Transformed {
  Graph graph;
  Recipe recipe;
};

/// Quantizes a float graph roughly, on a few samples, and gives its error on a few held-out ones.
using Trial = std::function<double(const Graph&)>;

/// Tries the candidates on the referee's model, one on top of another, and keeps those that lower the trial's error.
/// Then likewise the team, all at once. Those that failed then get a second chance, by the `harder` trial if there is
/// one.
Transformed choose_transforms(const Referee& referee, const std::vector<const Transform*>& candidates,
                              const std::vector<const Transform*>& team, const Trial& trial, const Trial& harder,
                              Reporter& reporter);

/// The layers whose weights show that they take the model's inputs in their raw units: columns of unlike scale, or
/// with large offsets. Made-up samples cannot show what rounding does to those.
std::vector<NodeId> layers_with_raw_units(const Graph& graph);

/// The layers that read a few columns of the inputs, or what Linears make of those with no norm between. Whatever
/// their weights, they may be reading raw units.
std::vector<NodeId> layers_with_raw_columns(const Graph& graph);

/// All that the preprocessing can give.
Range range_of_pixels(const Preprocessing& steps);

/// Refuses calibration data that can only give wrong ranges, and warns of data that probably will.
void vet_calibration_data(const Component& model, const Dataset& data, Reporter& reporter);

}  // namespace hexport
