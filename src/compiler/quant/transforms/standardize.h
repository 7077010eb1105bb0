#pragma once

// One range must hold all of a value's channels, so a small channel beside a large one, or one that varies a little
// round a large offset, is left few steps or none. Such a value is made in standard form instead, as
// (x - offset) / scale with numbers for each channel, and its reader undoes that.

#include "compiler/quant/transforms/transform.h"

namespace hexport {

/// A site's numbers: an offset for each channel, and then a scale for each.
struct Standard {
  std::vector<float> offsets, scales;

  static Standard of(const SiteNumbers& numbers);
  SiteNumbers numbers() const;
  bool fits(int64_t channels) const;
};

/// Where a value could be put in standard form for nothing.
struct Maker {
  NodeId node = kNoNode;  ///< A layer or a norm, whose weights take it; or a value that the host has.
  bool shifts = true;     ///< Whether an offset passes through the ops between there and the value.

  explicit operator bool() const { return node != kNoNode; }
};

/// Whether the host has the value in f32: it is an input, or computed there, perhaps with its elements moved.
bool comes_from_host(const Graph& graph, NodeId id);

/// Follows a value back through the ops that treat each channel alike and apart, while nothing else reads them.
/// The value itself may have several readers only if it is `shared` among them in its standard form.
Maker maker_of(const Graph& graph, NodeId value, bool shared = false);

/// Nothing if one range serves these channels well. No scale is below its `least_scales`, if there are any.
std::optional<Standard> standard_for(const std::vector<Moments>& channels, bool shifts,
                                     const std::vector<float>& least_scales = {});

/// Changes the inputs of a layer or a norm so that its result is in standard form.
void standardize_result(std::vector<Value>& inputs, const Standard& standard);

}  // namespace hexport
