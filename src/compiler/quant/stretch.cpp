#include "compiler/quant/stretch.h"

#include "compiler/ir/edges.h"
#include "compiler/ir/tensors.h"
#include "compiler/quant/masks.h"

namespace hexport {

Dataset stretched(const Graph& graph, const Dataset& data, float factor) {
  struct Seen {
    Tensor mean;
    Range range;
  };
  const std::vector<bool> makes_mask = find_ancestors(graph, find_masks(graph));
  std::map<size_t, Seen> inputs;
  for (size_t index = 0; index < graph.inputs().size(); ++index) {
    const NodeId id = graph.inputs()[index];
    if (graph[id].type.dtype == DType::kF32 && !makes_mask[id]) inputs[index] = {zeros(graph[id].type)};
  }
  for (size_t number = 0; number < data.size; ++number) {
    const std::vector<Tensor> sample = data.load(number);
    for (auto& [index, seen] : inputs) {
      seen.range.include(sample[index].values());
      for (size_t at = 0; const float x : sample[index].values()) seen.mean.writable()[at++] += x / data.size;
    }
  }
  return {data.size, [=](size_t number) {
            std::vector<Tensor> sample = data.load(number);
            for (const auto& [index, seen] : inputs) {
              sample[index] = sample[index].clone();
              for (size_t at = 0; float& x : sample[index].writable()) {
                const float mean = seen.mean.values()[at++];
                x = std::max(mean + factor * (x - mean), seen.range.low < 0 ? -HUGE_VALF : 0);
              }
            }
            return sample;
          }};
}

}  // namespace hexport
