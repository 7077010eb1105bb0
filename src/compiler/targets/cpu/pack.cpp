#include "compiler/targets/cpu/pack.h"

#include "compiler/ir/tensors.h"
#include "core/steps/packed.h"

namespace hexport::cpu {
namespace {

Tensor empty_panels(const Tensor& weights, int64_t groups) {
  return zeros(packed_type(weights.dtype(), weights.shape()[0], weights.shape()[1], groups));
}

}  // namespace

PackedWeights pack(const Tensor& weights, int64_t groups) {
  const int64_t columns = weights.shape()[0], depth = weights.shape()[1];
  Tensor panels = empty_panels(weights, groups);
  for (int64_t column = 0; column < columns; ++column) {
    const float* from = &weights.values()[column * depth];
    float* to = &panels.writable()[packed_index(panels.type(), columns / groups, column, 0)];
    for (int64_t k = 0; k < depth; ++k) to[k * kPanelColumns] = from[k];
  }
  return {panels};
}

PackedWeights pack(const Int8Weights& weights, int64_t groups) {
  const int64_t columns = weights.codes.shape()[0], depth = weights.codes.shape()[1];
  Tensor panels = empty_panels(weights.codes, groups), scales({DType::kF32, {2, columns}});
  for (int64_t column = 0; column < columns; ++column) {
    const int32_t total =
        place_column(weights.codes.values<int8_t>().subspan(column * depth, depth),
                     &panels.writable<int8_t>()[packed_index(panels.type(), columns / groups, column, 0)]);
    scales.writable()[column] = weights.scales.values()[column];
    scales.writable()[columns + column] = static_cast<float>(total);
  }
  return {panels, scales};
}

}  // namespace hexport::cpu
