#include "core/steps/patches.h"

#include <numeric>

#include "core/steps/gatherer.h"
#include "core/steps/product.h"
#include "core/steps/tasks.h"

namespace hexport {
namespace {

/// In whole cache lines, since a store that straddles two costs double.
int64_t patch_bytes(const Convolution& conv, bool int8) {
  return round_up(int8 ? quantized_row_bytes(conv.depth()) : conv.depth() * kWordBytes, kLineBytes);
}

/// As many as stay in the second-level cache, but enough to make a pass over the weights worthwhile.
int64_t most_patches(int64_t bytes) {
  constexpr int64_t kBudget = 256 << 10, kLeastBlocks = 5, kMostBlocks = 9;
  return std::clamp(kBudget / kBlockRows / std::max<int64_t>(bytes, 1), kLeastBlocks, kMostBlocks) * kBlockRows;
}

struct PatchBuffers {
  Extremes* extremes;  ///< For int8: what each worker has seen of the image,
  std::byte* codes;    ///< and the image quantized.
  int64_t worker_bytes;
  std::byte* patches;

  PatchBuffers(Arena& arena, const Convolution& conv, bool int8, int workers)
      : extremes(arena.take<Extremes>(int8 ? workers : 0)),
        codes(arena.take<std::byte>(int8 ? conv.images.shape.count_after(0) : 0)),
        worker_bytes(patch_bytes(conv, int8) * most_patches(patch_bytes(conv, int8))),
        patches(arena.take<std::byte>(workers * worker_bytes)) {}
};

constexpr Extremes kNothing{0, 0, true};

Extremes joined(const Extremes& a, const Extremes& b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high), a.finite && b.finite};
}

PatchSource quantize_image(const float* x, int64_t size, const PatchBuffers& buffers, const Workspace& workspace) {
  const Span<Extremes> extremes(buffers.extremes, workspace.parallel.workers());
  std::ranges::fill(extremes, kNothing);
  workspace.parallel.run(ceil_div(size, kTaskElements), [&](int64_t task, int worker) {
    const int64_t first = task * kTaskElements;
    extremes[worker] =
        joined(extremes[worker], workspace.kernels.find_extremes(x + first, std::min(kTaskElements, size - first)));
  });
  const RowScale scale = scale_for(std::accumulate(extremes.begin(), extremes.end(), kNothing, joined));
  for_each_range(workspace.parallel, size, 1, [&](int64_t first, int64_t count) {
    workspace.kernels.quantize(x + first, count, scale, buffers.codes + first);
  });
  return {buffers.codes, 1, nullptr, scale};
}

void convolve_image(const Convolution& conv, const PatchSource& source, const Product& whole, int64_t width,
                    const PatchBuffers& buffers, const Workspace& workspace) {
  const int64_t bytes = patch_bytes(conv, source.scale.has_value()), columns = whole.columns / conv.groups;
  const Regions regions = Regions::wide(whole.rows, columns, most_patches(bytes), workspace.parallel.workers());
  workspace.parallel.run(regions.count() * conv.groups, [&](int64_t task, int worker) {
    const int64_t group = task % conv.groups;
    const Region region = regions[task / conv.groups];
    std::byte* patches = buffers.patches + worker * buffers.worker_bytes;
    Gatherer(conv, source, group, bytes, workspace.kernels).gather(region.row, region.rows, width, patches);
    Product part = restrict_output(whole, {region.row, region.rows, group * columns + region.column, region.columns});
    part.left = patches;
    part.left_stride_bytes = bytes;
    part.panels += (group * round_up(columns, kPanelColumns) + region.column) * part.words * kWordBytes;
    multiply(workspace.kernels, part);
  });
}

}  // namespace

size_t patches_scratch(const Convolution& conv, bool int8, int workers) {
  return bytes_of<PatchBuffers>(conv, int8, workers);
}

void convolve_patches(const Convolution& conv, const Product& whole, const Shape& out, const Workspace& workspace) {
  const bool int8 = whole.scales != nullptr;
  Arena arena(workspace.scratch);
  const PatchBuffers buffers(arena, conv, int8, workspace.parallel.workers());
  const int64_t size = conv.images.shape.count_after(0), pixels = out[1] * out[2];
  for (int64_t image = 0; image < out[0]; ++image) {
    const float* x = conv.images.as<float>() + image * size;
    const PatchSource source = int8 ? quantize_image(x, size, buffers, workspace)
                                    : PatchSource{reinterpret_cast<const std::byte*>(x), kWordBytes};
    convolve_image(conv, source, restrict_output(whole, {image * pixels, pixels, 0, out[3]}), out[2], buffers,
                   workspace);
  }
}

}  // namespace hexport
