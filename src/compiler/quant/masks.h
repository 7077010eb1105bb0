#pragma once

// Masks that come from a model's inputs. Calibration data need not show what they can do: it may have no padding.

#include <map>

#include "compiler/quant/deviation.h"
#include "compiler/quant/statistics.h"

namespace hexport {

/// As good as minus infinity to Softmax, and it leaves fp16 room to add a score.
inline constexpr float kMaskedScore = -1e4f;

/// The values at the graph's entrance that are added to scores, or choose among them, before a softmax.
std::vector<NodeId> find_masks(const Graph& graph);

/// Widens the statistics to what any mask could bring about: it may hide any scores, and leave the lowest alone in its
/// row, which then gets all the weight.
void allow_for_masks(const Graph& graph, Statistics& statistics);

/// If no sample is mostly padding, the same data with half of the samples cut short by their mask. What follows from
/// a mask, such as a mean over tokens, then gets its range, and the gate sees padded inputs too.
Dataset with_padding(const Graph& graph, const Dataset& data, const Machine& machine);

/// Finds the rows of the outputs that belong to padding. A model leaves anything there, and nobody reads it.
class PaddingWatcher {
 public:
  explicit PaddingWatcher(const Graph& graph);

  /// An observer of the graph's run.
  void observe(NodeId id, const Tensor& value);

  /// The elements of an output that are not in such rows.
  Counted real_elements(NodeId output) const;

 private:
  /// [batch, keys]: whether some query sees each key.
  struct SeenKeys {
    int64_t batch = 0;
    std::vector<bool> seen;
  };

  const Graph& graph_;
  std::vector<NodeId> last_mask_;  // For each node, of the self-attention that it is computed from.
  std::map<NodeId, SeenKeys> keys_;
};

}  // namespace hexport
