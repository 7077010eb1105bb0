#include "quant/calibrate.h"

#include "support/failure.h"

namespace hexport {

std::vector<Range> calibrate(const Graph& graph, const Dataset& data, const Machine& machine, Reporter& reporter) {
  std::vector<Range> ranges(graph.size());
  for (size_t index = 0; index < data.size; ++index) {
    reporter.progress("calibrating", index, data.size, Reporter::Unit::kItems);
    interpret(graph, data.load(index), machine, [&](NodeId id, const Tensor& value) {
      if (value.dtype() != DType::kF32 || ranges[id].include(value.values())) return;
      fail("{} is infinite or not a number for calibration input {}\n  check that input, and the model's weights",
           describe(graph[id]), index + 1);
    });
  }
  reporter.progress("calibrating", data.size, data.size, Reporter::Unit::kItems);
  return ranges;
}

}  // namespace hexport
