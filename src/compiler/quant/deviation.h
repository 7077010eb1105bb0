#pragma once

#include "compiler/ir/graph.h"
#include "compiler/quant/moments.h"

namespace hexport {

/// Which elements of a tensor count. Empty if all do.
using Counted = std::vector<bool>;

/// Measures an output's error against how much the float model's output varies, part by part.
///
/// A cosine is blind to an offset, to a scale, and to any small part beside a large one. Nothing says which axis holds
/// an output's columns or channels, so each is tried. Along a short axis every entry is a part. Along a long one,
/// entries that vary about as much as one another make a part together.
class Deviation {
 public:
  struct Part {
    std::string name;   ///< "entry 2 of axis 1"; empty for the whole output.
    double error = 0;   ///< The root mean square, over the part's standard deviation. Infinite for NaN or infinity.
    double values = 0;  ///< How many numbers that is from.
  };

  /// For an f32 node of a float graph.
  Deviation(const Graph& graph, NodeId output);

  /// Learns how much the output varies.
  void observe(const Tensor& expected, const Counted& counted);

  void compare(const Tensor& actual, const Tensor& expected, const Counted& counted);

  Part worst() const;

 private:
  /// One entry of an axis, over all the other axes and all samples.
  struct Entry {
    Moments expected;
    double compared = 0;
    double squared_errors = 0;
    float origin = 0;  ///< Equal for entries that come from one op, at one scale.
  };
  using Axis = std::vector<Entry>;

  template <class Visit>
  void for_each_element(const Counted& counted, const Visit& visit);
  std::vector<double> variances_along(const Axis& axis) const;
  Part worst_along(const Axis& axis, int number) const;

  Shape shape_;
  bool normed_ = false;
  std::vector<Axis> axes_;  // The whole output as one entry, and then each axis. One of extent 1 is left empty.
};

}  // namespace hexport
