#include "core/steps/conv.h"

#include "core/steps/depthwise.h"
#include "core/steps/patches.h"

namespace hexport {
namespace {

Convolution convolution_of(const Conv& op, Inputs in) { return {op.window, in[1].shape.part(1, 3), op.groups, in[0]}; }

/// The weights as matrices [columns, depth], each of which starts a new panel.
struct WeightMatrices {
  bool depthwise;
  int64_t count, columns, packed_size;

  WeightMatrices(const Convolution& conv, int64_t outputs)
      : depthwise(is_depthwise(conv, outputs)),
        count(depthwise ? 1 : conv.groups),
        columns(outputs / count),
        packed_size(round_up(columns, kPanelColumns) * conv.depth()) {}
};

}  // namespace

size_t FastConv::scratch(const Conv& op, Inputs in, int workers) {
  const Convolution conv = convolution_of(op, in);
  const WeightMatrices matrices(conv, in[1].shape[0]);
  return matrices.count * matrices.packed_size * sizeof(float) + patches_scratch(conv, false, workers);
}

void FastConv::run(const Conv& op, Inputs in, MutableView out, const Workspace& workspace) {
  if (out.count() == 0) return;
  const Convolution conv = convolution_of(op, in);
  const WeightMatrices matrices(conv, out.shape[3]);
  const int64_t depth = conv.depth();
  Arena arena(workspace.scratch);
  auto* panels = arena.take<float>(matrices.count * matrices.packed_size);
  workspace.parallel.run(matrices.count, [&](int64_t index, int) {
    const Matrix weights{in[1].as<float>() + index * matrices.columns * depth, matrices.columns, depth, depth, 1};
    workspace.kernels.pack(weights, panels + index * matrices.packed_size);
  });
  const Product whole{.words = depth,
                      .panels = workspace.scratch,
                      .bias = in[2].as<float>(),
                      .out = out.as<float>(),
                      .out_stride = out.shape[3]};
  const Workspace rest{workspace.kernels, workspace.parallel, workspace.scratch + arena.used()};
  (matrices.depthwise ? convolve_depthwise : convolve_patches)(conv, whole, out.shape, rest);
}

}  // namespace hexport
