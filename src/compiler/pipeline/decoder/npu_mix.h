#pragma once

#include <map>

#include "compiler/bundle/bundle_writer.h"
#include "compiler/decoder/excerpts.h"
#include "compiler/targets/htp/precision.h"

namespace hexport {

/// How many bits a decoder's tensors have on an NPU.
struct NpuMix {
  htp::Precision usual;
  std::map<std::string, htp::Precision> layers;  ///< By name, those that differ.
  bool narrow_cache = false;

  /// For a node of a legalized stage.
  htp::Precision of(const Node& node) const;

  /// Equal only for equal mixes.
  std::string spelt_out() const;
};

/// For each stage, and in it for each layer, RoundedLayer's.
using ErrorShares = std::vector<std::vector<float>>;

/// Knows what each tensor adds to a decoder's divergence, and to the bytes that a step reads, at each width.
class MixPlanner {
 public:
  /// Runs the float model on the start of the excerpt with each of the tensors disturbed, as `narrowest` disturbed it
  /// in `compiled`. The sum is scaled to `kl`, which was measured of that.
  MixPlanner(const Model& model, const Sequence& excerpt, const NpuMix& narrowest, const BundleLanguageModel& compiled,
             const ErrorShares& shares, double kl, bool cache_may_widen, const Machine& machine, Reporter& reporter);

  /// Widens what gives the most for its bytes, until no more than this divergence should be left.
  NpuMix plan(double kl) const;

 private:
  struct Width {
    htp::Precision precision;
    double bytes, harm;
  };

  struct Item {
    std::string layer;  // None for the cache.
    std::vector<Width> widths;
  };

  Tensor weigh_block(const Graph& block, const std::vector<Tensor>& inputs, const Tensor& exact,
                     const std::vector<float>& shares, const Machine& machine);

  NpuMix narrowest_;
  std::vector<Item> items_;
};

}  // namespace hexport
