#pragma once

#include <string>
#include <vector>

namespace hexport::report {

struct Series {
  std::string name;
  bool as_bars = false;
  std::vector<double> values;  ///< One for each label. Zero is not drawn.
};

struct Chart {
  std::vector<std::string> labels;
  std::vector<Series> series;  ///< At most two.
  std::string unit;
  int marked = -1;  ///< A label to point out.
};

/// Inline SVG with a logarithmic axis. Pointing at a column shows its label and values.
std::string draw(const Chart& chart);

}  // namespace hexport::report
