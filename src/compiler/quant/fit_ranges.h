#pragma once

#include "compiler/quant/statistics.h"

namespace hexport {

/// A quarter more range costs a third of a bit. Clipping a value that calibration happened not to see can cost far
/// more.
inline constexpr float kHeadroom = 1.25f;

/// The range to encode each value in, for each type that it might have.
struct FittedRanges {
  struct Width {
    std::vector<Range> encoded;
    std::vector<Range> telling;  ///< Beyond these, a value's readers give the same whatever it is.
  };
  Width narrow, wide;
  std::vector<Range> seen;

  bool empty() const { return seen.empty(); }
  const Width& width_of(DType dtype) const { return size_of(dtype) == 1 ? narrow : wide; }
  Range of(NodeId id, DType dtype) const { return (dtype == DType::kF16 ? seen : width_of(dtype).encoded)[id]; }
};

/// A range covers only what the value's readers can tell apart: GELU nothing far below zero, Softmax nothing far below
/// each row's peak, a mask nothing beyond what silences a score. Within that, 16 bits keep everything, with headroom
/// for unseen inputs, and 8 bits keep what gives the least error by the value's histogram, if there is one.
FittedRanges fit_ranges(const Graph& graph, const Statistics& statistics, float headroom = kHeadroom);

/// With more headroom than the least, the range also grows on a side where the data showed little or nothing.
Range with_headroom(Range seen, float headroom);

/// What a Clip or a ReLU limits its input to; nothing for any other op.
std::optional<Range> bounds_of(const Op& op);

}  // namespace hexport
