#pragma once

#include "compiler/pipeline/tuning/referee.h"
#include "compiler/quant/transforms/transform.h"

namespace hexport {

struct Transformed {
  Graph graph;
  Recipe recipe;
};

/// Quantizes a float graph roughly, on a few samples, and gives its error on a few held-out ones.
using Trial = std::function<double(const Graph&)>;

/// Tries the candidates on the referee's model, one on top of another, and keeps those that lower the trial's error.
/// Then likewise the team, all at once.
Transformed choose_transforms(const Referee& referee, const std::vector<const Transform*>& candidates,
                              const std::vector<const Transform*>& team, const Trial& trial, Reporter& reporter);

}  // namespace hexport
