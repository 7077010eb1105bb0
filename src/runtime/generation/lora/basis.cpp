#include "runtime/generation/lora/basis.h"

#include "core/steps/product.h"
#include "support/platform/cpu.h"

namespace hexport {
namespace {

Tensor picked(const Tensor& rows, Span<const int32_t> channels) {
  const int64_t width = rows.shape()[-1];
  Tensor kept({DType::kF32, rows.shape().with(rows.shape().rank() - 1, std::ssize(channels))});
  float* to = kept.writable().data();
  for (int64_t first = 0; first < rows.count(); first += width) {
    for (const int32_t channel : channels) *to++ = rows.values()[first + channel];
  }
  return kept;
}

Tensor amplified(const Tensor& rows, Span<const float> gain) {
  Tensor result = rows.clone();
  for (float* to = result.writable().data(); to != result.writable().data() + result.count();) {
    for (const float factor : gain) *to++ *= factor;
  }
  return result;
}

Tensor turned(const Tensor& rows, const Tensor& rotation, Parallel& parallel) {
  const Tensor runs = rows.reshaped({rows.count() / rotation.shape()[0], rotation.shape()[0]});
  const std::array inputs = {runs.view(), rotation.view()};
  const auto scratch = allocate_aligned(FastLinear::scratch({}, Span<const View>(inputs), parallel.workers()));
  Tensor result(runs.type());
  FastLinear::run({}, Span<const View>(inputs), result.mutable_view(),
                  {kernels_for(best_isa()), parallel, scratch.get()});
  return result.reshaped(rows.shape());
}

}  // namespace

bool Basis::suits(int64_t source) const {
  const auto is_channel = [&](int32_t channel) { return channel >= 0 && channel < source; };
  if (channels.present() && (channels.dtype() != DType::kI32 || channels.count() == 0 ||
                             !std::ranges::all_of(channels.values<int32_t>(), is_channel)))
    return false;
  if (gain.present() && gain.type() != Type{DType::kF32, {size(source)}}) return false;
  if (!rotation.present()) return true;
  const int64_t run = rotation.shape().rank() == 2 ? rotation.shape()[0] : 0;
  return run > 0 && size(source) % run == 0 && rotation.type() == Type{DType::kF32, {run, run}};
}

Tensor Basis::apply(Tensor rows, Parallel& parallel) const {
  if (changes()) rows = rows.to(DType::kF32);
  if (channels.present()) rows = picked(rows, channels.values<int32_t>());
  if (gain.present()) rows = amplified(rows, gain.values());
  return rotation.present() ? turned(rows, rotation, parallel) : rows;
}

}  // namespace hexport
