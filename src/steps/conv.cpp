#include "steps/conv.h"

#include "steps/product.h"
#include "steps/tasks.h"

namespace hexport {
namespace {

// Enough to make a pass over the weights worthwhile, while a 3x3 kernel's rows stay in the second-level cache.
constexpr int64_t kMostPatches = 6 * kBlockRows;

/// For f32, the rows of a product. For int8, one such row and the quantized rows that are made from it.
struct PatchBuffers {
  float* floats;
  std::byte* codes;

  PatchBuffers(Arena& arena, int64_t depth, bool int8)
      : floats(arena.take<float>(depth * (int8 ? 1 : kMostPatches))),
        codes(arena.take<std::byte>(int8 ? quantized_row_bytes(depth) * kMostPatches : 0)) {}
};

void gather(const Patches& patches, const Dims& position, int64_t group, float* to) {
  const int64_t channels = patches.channels(), width = patches.kernel[1];
  const bool adjoining = patches.groups == 1 && patches.window.dilations[1] == 1;
  for (int64_t row = 0; row < patches.kernel[0]; ++row) {
    const float* first = patches.tap(position, group, row, 0);
    if (adjoining && first != nullptr && patches.tap(position, group, row, width - 1) != nullptr) {
      to = std::copy_n(first, width * channels, to);
      continue;
    }
    for (int64_t column = 0; column < width; ++column) {
      const float* pixel = patches.tap(position, group, row, column);
      to = pixel != nullptr ? std::copy_n(pixel, channels, to) : std::fill_n(to, channels, 0.0f);
    }
  }
}

Patches patches_of(const Conv& op, Inputs in) { return {op.window, in[1].shape.part(1, 3), op.groups, in[0]}; }

/// The floats in one group's panels.
int64_t packed_count(const Conv& op, Inputs in) {
  return round_up(in[1].shape[0] / op.groups, kPanelColumns) * in[1].shape.count_after(0);
}

}  // namespace

const float* Patches::tap(const Dims& position, int64_t group, int64_t row, int64_t column) const {
  const Shape& size = image.shape;
  const int64_t y = window.source(0, position[1], row), x = window.source(1, position[2], column);
  if (y < 0 || y >= size[1] || x < 0 || x >= size[2]) return nullptr;
  return image.as<float>() + ((position[0] * size[1] + y) * size[2] + x) * size[3] + group * channels();
}

size_t Patches::scratch(bool int8, int workers) const { return workers * bytes_of<PatchBuffers>(depth(), int8); }

void Patches::convolve(const Product& whole, const Shape& out, const Workspace& workspace) const {
  const bool int8 = whole.scales != nullptr;
  const Shape positions = out.part(0, 3);
  const int64_t pixels = positions.count(), columns = out[3] / groups, length = depth();
  const int64_t height = rows_per_task(pixels, kMostPatches, workspace.parallel.workers());

  workspace.parallel.run(ceil_div(pixels, height) * groups, [&](int64_t task, int worker) {
    const int64_t first = task / groups * height, group = task % groups;
    const auto buffers = buffers_of<PatchBuffers>(worker, workspace.scratch, length, int8);
    Product part = restrict_output(whole, {first, std::min(height, pixels - first), group * columns, columns});
    part.left = int8 ? buffers.codes : reinterpret_cast<const std::byte*>(buffers.floats);
    part.left_stride_bytes = int8 ? quantized_row_bytes(length) : length * kWordBytes;
    part.panels += group * round_up(columns, kPanelColumns) * part.words * kWordBytes;
    for (int64_t row = 0; row < part.rows; ++row) {
      gather(*this, index_at(first + row, positions), group, buffers.floats + (int8 ? 0 : row * length));
      if (int8) workspace.kernels.quantize_row(buffers.floats, length, buffers.codes + row * part.left_stride_bytes);
    }
    multiply(workspace.kernels, part);
  });
}

size_t FastConv::scratch(const Conv& op, Inputs in, int workers) {
  return op.groups * packed_count(op, in) * sizeof(float) + patches_of(op, in).scratch(false, workers);
}

void FastConv::run(const Conv& op, Inputs in, MutableView out, const Workspace& workspace) {
  if (out.count() == 0) return;
  const Patches patches = patches_of(op, in);
  const int64_t depth = patches.depth(), columns = out.shape[3] / op.groups, packed = packed_count(op, in);
  Arena arena(workspace.scratch);
  auto* panels = arena.take<float>(op.groups * packed);
  workspace.parallel.run(op.groups, [&](int64_t group, int) {
    const Matrix weights{in[1].as<float>() + group * columns * depth, columns, depth, depth, 1};
    workspace.kernels.pack(weights, panels + group * packed);
  });
  const Product whole{.words = depth,
                      .panels = workspace.scratch,
                      .bias = in[2].as<float>(),
                      .out = out.as<float>(),
                      .out_stride = out.shape[3]};
  patches.convolve(whole, out.shape, {workspace.kernels, workspace.parallel, workspace.scratch + arena.used()});
}

}  // namespace hexport
