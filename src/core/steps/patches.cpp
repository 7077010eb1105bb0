#include "core/steps/patches.h"

#include <cstring>
#include <numeric>
#include <optional>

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

/// One image, as floats or as codes.
struct PatchSource {
  const std::byte* data;
  std::optional<RowScale> scale;  ///< For codes.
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
  return {buffers.codes, scale};
}

/// Copies one group's patches out of an image.
class Gatherer {
 public:
  Gatherer(const Convolution& conv, const PatchSource& source, int64_t group, const Kernels& kernels)
      : conv_(conv),
        kernels_(kernels),
        scale_(source.scale),
        tap_bytes_(conv.channels() * (scale_ ? 1 : kWordBytes)),
        pixel_bytes_(tap_bytes_ * conv.groups),
        bytes_(patch_bytes(conv, scale_.has_value())),
        data_(source.data + group * tap_bytes_) {}

  /// The patches of `count` outputs from the `first`, of which there are `width` in a row.
  void gather(int64_t first, int64_t count, int64_t width, std::byte* to) const {
    for (const int64_t end = first + count; first < end;) {
      const int64_t x = first % width;
      const int64_t run = gather_run(first / width, x, std::min(end - first, width - x), to);
      first += run;
      to += run * bytes_;
    }
  }

 private:
  /// Gathers one patch that overhangs a side of the image, or up to `most` that do not. Returns how many.
  int64_t gather_run(int64_t y, int64_t x, int64_t most, std::byte* to) const {
    const Window& window = conv_.window;
    const int64_t width = conv_.images.shape[2], taps = conv_.kernel[1];
    const Taps rows(window, 0, y, conv_.kernel[0], conv_.images.shape[1]), columns(window, 1, x, taps, width);
    const bool overhangs = columns.count() < taps;
    const int64_t count =
        overhangs ? 1 : std::min(most, ceil_div(width - window.source(1, x, taps - 1), window.strides[1]));
    if (overhangs || rows.count() < conv_.kernel[0])
      std::memset(to, scale_ ? static_cast<int>(scale_->zero) : 0, count * bytes_);

    const int64_t at_once = conv_.groups == 1 && window.dilations[1] == 1 ? columns.count() : 1;
    const int64_t step = count > 1 ? window.strides[1] * pixel_bytes_ : 0;
    for (int64_t row = rows.first; row < rows.end; ++row) {
      for (int64_t column = columns.first; column < columns.end; column += at_once) {
        const int64_t pixel = window.source(0, y, row) * width + window.source(1, x, column);
        kernels_.copy_runs(data_ + pixel * pixel_bytes_, step, to + (row * taps + column) * tap_bytes_, bytes_,
                           at_once * tap_bytes_, count);
      }
    }
    if (scale_) end_rows(count, to);
    return count;
  }

  /// Writes what follows the codes of quantized rows.
  void end_rows(int64_t count, std::byte* to) const {
    std::byte ending[kInt8DepthMultiple + sizeof(RowScale)]{};
    const int64_t depth = conv_.depth(), size = quantized_row_bytes(depth) - depth;
    std::memcpy(ending + size - sizeof(RowScale), &*scale_, sizeof(RowScale));
    kernels_.copy_runs(ending, 0, to + depth, bytes_, size, count);
  }

  const Convolution& conv_;
  const Kernels& kernels_;
  std::optional<RowScale> scale_;
  int64_t tap_bytes_, pixel_bytes_, bytes_;
  const std::byte* data_;
};

void convolve_image(const Convolution& conv, const PatchSource& source, const Product& whole, int64_t width,
                    const PatchBuffers& buffers, const Workspace& workspace) {
  const int64_t bytes = patch_bytes(conv, source.scale.has_value()), columns = whole.columns / conv.groups;
  const Regions regions = Regions::wide(whole.rows, columns, most_patches(bytes), workspace.parallel.workers());
  workspace.parallel.run(regions.count() * conv.groups, [&](int64_t task, int worker) {
    const int64_t group = task % conv.groups;
    const Region region = regions[task / conv.groups];
    std::byte* patches = buffers.patches + worker * buffers.worker_bytes;
    Gatherer(conv, source, group, workspace.kernels).gather(region.row, region.rows, width, patches);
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
    const PatchSource source =
        int8 ? quantize_image(x, size, buffers, workspace) : PatchSource{reinterpret_cast<const std::byte*>(x)};
    convolve_image(conv, source, restrict_output(whole, {image * pixels, pixels, 0, out[3]}), out[2], buffers,
                   workspace);
  }
}

}  // namespace hexport
