#include "runtime/qnn/usage.h"

#include <algorithm>

namespace hexport::qnn {

void Usage::add(const Usage& graph) {
  shared_buffers &= graph.shared_buffers;
  recoveries = graph.recoveries;
  layers.insert(layers.end(), graph.layers.begin(), graph.layers.end());
  for (const Tuning& asked : graph.tuning) {
    const auto known = std::ranges::find(tuning, asked.name, &Tuning::name);
    if (known == tuning.end()) {
      tuning.push_back(asked);
    } else if (known->refusal.empty()) {
      *known = asked;
    }
  }
}

}  // namespace hexport::qnn
