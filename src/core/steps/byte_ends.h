#pragma once

namespace hexport {

/// Whether a step's lowest and highest code can only be values that were cut short. No step needs to know, but whoever
/// runs it can tell from this that an input has taken the model beyond its calibration.
struct ByteEnds {
  bool low_is_clipped = false, high_is_clipped = false;

  void fields(auto& visit) { visit("low_is_clipped", low_is_clipped), visit("high_is_clipped", high_is_clipped); }
};

}  // namespace hexport
