#include "targets/cpu/pack.h"

#include <numeric>

#include "steps/packed.h"

namespace hexport::cpu {
namespace {

template <class T>
Tensor panels_of(const Tensor& weights, int64_t groups) {
  constexpr int64_t kPerWord = kWordBytes / sizeof(T);
  const int64_t columns = weights.shape()[0], depth = weights.shape()[1];
  Tensor panels(packed_type(kDTypeOf<T>, columns, depth, groups));
  const Span<T> packed = panels.writable<T>();
  std::ranges::fill(packed, 0);
  for (int64_t column = 0; column < columns; ++column) {
    const T* from = &weights.values<T>()[column * depth];
    T* to = &packed[packed_index(panels.type(), columns / groups, column, 0)];
    for (int64_t k = 0; k < depth; ++k) to[k / kPerWord * kPerWord * kPanelColumns + k % kPerWord] = from[k];
  }
  return panels;
}

}  // namespace

PackedWeights pack(const Tensor& weights, int64_t groups) { return {panels_of<float>(weights, groups)}; }

PackedWeights pack(const Int8Weights& weights, int64_t groups) {
  const int64_t columns = weights.codes.shape()[0], depth = weights.codes.shape()[1];
  Tensor scales({DType::kF32, {2, columns}});
  for (int64_t column = 0; column < columns; ++column) {
    const Span<const int8_t> codes = weights.codes.values<int8_t>().subspan(column * depth, depth);
    scales.writable()[column] = weights.scales.values()[column];
    scales.writable()[columns + column] = static_cast<float>(std::accumulate(codes.begin(), codes.end(), 0));
  }
  return {panels_of<int8_t>(weights.codes, groups), scales};
}

}  // namespace hexport::cpu
