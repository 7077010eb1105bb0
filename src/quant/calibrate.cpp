#include "quant/calibrate.h"

#include "quant/fit_ranges.h"
#include "quant/statistics.h"

namespace hexport {

std::vector<Range> calibrate(const Graph& graph, const Dataset& data, const Machine& machine, Reporter& reporter) {
  if (data.size == 0) return {};
  return fit_ranges(graph, gather_statistics(graph, data, machine, {}, reporter),
                    std::vector(graph.size(), DType::kU16));
}

}  // namespace hexport
